package keys

import (
	"bytes"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"strings"

	"github.com/onceward/onceward/internal/rpcreply"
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

func warnOfReply(reply []byte) []string {
	warnings := []string{"The reply cannot be checked against the method's schema here. If it does not fit, retries get an error, and nothing runs."}
	var fields map[string]json.RawMessage
	err := json.Unmarshal(reply, &fields)
	switch {
	case err != nil || fields == nil:
		return append(warnings, "The reply is not a JSON object, as all but a few of protobuf's own types are.")
	case len(fields) == 0:
		return append(warnings, "The reply is empty. Every retry will succeed with no field set.")
	default:
		return warnings
	}
}

func warnOfStatus(status rpcreply.Status) (warnings []string) {
	switch status.Code {
	case rpcreply.InvalidArgument, rpcreply.NotFound, rpcreply.AlreadyExists, rpcreply.FailedPrecondition, rpcreply.OutOfRange:
	default:
		warnings = append(warnings, fmt.Sprintf("A client may take %s for a fault that will pass. Every retry will get it, and the call will not run again.", status.Code))
	}
	if strings.TrimSpace(status.Text) == "" {
		warnings = append(warnings, fmt.Sprintf("The message is empty. Every retry will get %s with no explanation.", status.Code))
	}
	return warnings
}
