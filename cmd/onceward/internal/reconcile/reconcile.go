// Package reconcile asks an upstream what became of a request that is in doubt.
package reconcile

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/oncehttp"
)

const (
	// timeout bounds the wait for a turn, and then the answer.
	timeout = 10 * time.Second
	// largestAnswer has room for the default --max-response in base64.
	largestAnswer = 12 << 20
	// mostAsks bounds the load on an upstream that has just come back, and the memory for its answers.
	mostAsks = 8
)

// turns is shared by all endpoints, so that the bound holds for any number of routes.
var turns = make(chan struct{}, mostAsks)

// An Endpoint is where one route's upstream is asked.
type Endpoint struct {
	URL *url.URL
	// Token, if set, is sent as a bearer token.
	Token string
	// After is the age from which "did-not-happen" is believed.
	After     time.Duration
	Transport http.RoundTripper
}

// Terms say what may be stored for the keys of one name, so that a verdict
// replays no more than the upstream's own answer would have.
type Terms struct {
	// Webhook allows only a 2xx: the sender would get any other for ever.
	Webhook bool
	// StatusOnly drops the headers and the body.
	StatusOnly bool
	// KeepCookies keeps Set-Cookie.
	KeepCookies bool
}

// A question is the body of the POST.
type question struct {
	Key        string      `json:"key"`
	Caller     string      `json:"caller,omitempty"`
	Name       string      `json:"name"`
	Method     string      `json:"method"`
	Path       string      `json:"path"`
	AgeSeconds int64       `json:"age_seconds"`
	Headers    http.Header `json:"headers"`
}

// Ask returns the upstream's verdict on a key in doubt.
func (e *Endpoint) Ask(ctx context.Context, doubted onceward.Entry, terms Terms) (onceward.Verdict, error) {
	r, err := oncehttp.ParseRequest(doubted)
	if err != nil {
		return onceward.Verdict{}, err
	}
	for name, values := range r.Header {
		// JSON would change the value, and the upstream would then find no such request.
		if slices.ContainsFunc(values, func(v string) bool { return !utf8.ValidString(v) }) {
			return onceward.Verdict{}, fmt.Errorf("the reconcile URL cannot be asked, as the recorded header %s is not UTF-8", name)
		}
	}
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-time.After(timeout):
		return onceward.Verdict{}, errors.New("too many questions are waiting for the reconcile URL")
	case <-ctx.Done():
		return onceward.Verdict{}, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	body, err := e.post(ctx, question{r.Key, r.Caller, doubted.Name, r.Method, r.Path, int64(doubted.Age.Seconds()), r.Header})
	if err != nil || body == nil {
		return onceward.Verdict{}, err
	}
	// The age is from before the question, so the request had had all that time to arrive.
	return parseAnswer(body, doubted.Age > e.After, terms)
}

// post follows no redirect. It returns no body and no error for a 404, by which the upstream says that it cannot tell.
func (e *Endpoint) post(ctx context.Context, q question) ([]byte, error) {
	text, _ := json.Marshal(q) // strings and numbers always encode
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.URL.String(), bytes.NewReader(text))
	if err != nil {
		return nil, errors.Unwrap(err) // the outer error quotes the URL
	}
	req.Header.Set("Content-Type", "application/json")
	if e.Token != "" {
		req.Header.Set("Authorization", "Bearer "+e.Token)
	}
	res, err := e.Transport.RoundTrip(req)
	if err != nil {
		return nil, fmt.Errorf("the reconcile URL gave no answer: %w", err)
	}
	defer func() { _ = res.Body.Close() }()
	switch res.StatusCode {
	case http.StatusOK:
	case http.StatusNotFound:
		return nil, nil
	default:
		return nil, fmt.Errorf("the reconcile URL answered %d, and only 200 counts", res.StatusCode)
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, res.Body, largestAnswer))
	if err != nil {
		return nil, fmt.Errorf("the reconcile URL's answer, of at most 12 MiB, did not arrive whole: %w", err)
	}
	return body, nil
}
