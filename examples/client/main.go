// Client places two orders, one as JSON and one as a form, with retries that cannot
// double them. Its argument is the URL to post to.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"mime/multipart"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/onceward/onceward/oncehttp"
)

var client = &http.Client{Transport: &oncehttp.Transport{FirstDelay: 100 * time.Millisecond}, Timeout: time.Minute}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: client URL")
	}
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	err := errors.Join(
		form.WriteField("item", "milk"), form.Close(),
		post(os.Args[1], "application/json", strings.NewReader(`{"item":"tea"}`)),
		post(os.Args[1], form.FormDataContentType(), &body),
	)
	if err != nil {
		log.Fatal(err)
	}
}

func post(url, contentType string, body io.Reader) error {
	res, err := client.Post(url, contentType, body)
	if err != nil {
		return err
	}
	defer func() { _ = res.Body.Close() }()
	answer, err := io.ReadAll(res.Body)
	fmt.Println(res.StatusCode, string(answer))
	return err
}
