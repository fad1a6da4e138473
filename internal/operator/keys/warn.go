package keys

import (
	"bytes"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"strings"
)

// warnOf returns what looks like a slip in a response that a person wrote.
func warnOf(status int, header http.Header, body []byte) []string {
	warnings := warnOfBody(status, header, body)
	if status >= http.StatusInternalServerError {
		warnings = append(warnings, fmt.Sprintf("Status %d is an error. Every retry will get it, and the request will not run again.", status))
	}
	return warnings
}

func warnOfBody(status int, header http.Header, body []byte) []string {
	text := bytes.TrimSpace(body)
	if len(text) == 0 {
		if status == http.StatusOK || status == http.StatusCreated {
			return []string{fmt.Sprintf("The body is empty. Every retry will get status %d with nothing in it.", status)}
		}
		return nil
	}
	mediaType, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	typed := mediaType == "application/json" || strings.HasSuffix(mediaType, "+json")
	start := bytes.TrimLeft(text, "\ufeff \t\r\n")
	looks := mediaType == "" && bytes.IndexAny(start, "{[") == 0
	if (!typed && !looks) || header.Get("Content-Encoding") != "" {
		return nil
	}
	if err := json.Unmarshal(body, new(json.RawMessage)); err != nil {
		return []string{fmt.Sprintf("The body is not valid JSON (%v). Every retry will get it as it is.", err)}
	}
	return nil
}
