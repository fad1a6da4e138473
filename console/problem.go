package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/internal/operator/keys"
	"github.com/onceward/onceward/internal/operator/queue"
)

// A problem is the answer to a request that changed nothing, as RFC 9457 has it.
type problem struct {
	Type     string   `json:"type"`
	Title    string   `json:"title"`
	Status   int      `json:"status"`
	Code     string   `json:"code"`
	Detail   string   `json:"detail"`
	Warnings []string `json:"warnings,omitempty"`
}

func (p *problem) Error() string { return p.Detail }

func newProblem(status int, code, detail string) *problem {
	return &problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Code: code, Detail: detail}
}

func badRequest(format string, args ...any) error {
	return newProblem(http.StatusBadRequest, "bad_request", fmt.Sprintf(format, args...))
}

func notFound(detail string) error { return newProblem(http.StatusNotFound, "not_found", detail) }

func warn(warnings []string) error {
	p := newProblem(http.StatusUnprocessableEntity, "warnings", "This verdict may be a mistake. To give it all the same, set accept_warnings.")
	p.Warnings = warnings
	return p
}

var (
	errNoRoute  = notFound("There is nothing at this path. The routes are listed in api/v1/openapi.json.")
	errReadOnly = newProblem(http.StatusForbidden, "read_only", "You can see everything here, and change nothing.")
	errClosed   = newProblem(http.StatusServiceUnavailable, "closed", "The console is shutting down. Try again in a moment.")
	errBusy     = newProblem(http.StatusServiceUnavailable, "busy", "Too many requests are waiting for the store. Try again in a moment.")
	errCursor   = badRequest("The cursor is not one of this list. Start again from the first page.")
	// A store's own errors can name hosts and users, and so go only to the log.
	errStore = newProblem(http.StatusServiceUnavailable, "store_unavailable", "The store could not be read. Try again; the service's log has the cause.")
)

func (c *Console) writeProblem(w http.ResponseWriter, r *http.Request, err error) {
	switch {
	case errors.Is(err, queue.ErrCursor), errors.Is(err, audit.ErrCursor), errors.Is(err, keys.ErrCursor):
		err = errCursor
	case errors.Is(err, onceward.ErrInvalidKey):
		err = badRequest("%v", err)
	}
	p, known := errors.AsType[*problem](err)
	if !known {
		p = errStore
		if r.Context().Err() == nil {
			c.guard.Logger().WarnContext(r.Context(), "console: a request failed", "path", r.URL.Path, "error", err)
		}
	}
	switch p.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	writeJSON(w, p.Status, "application/problem+json", p)
}

func writeJSON(w http.ResponseWriter, status int, mediaType string, body any) {
	w.Header().Set("Content-Type", mediaType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // a client that has gone cannot be told
}
