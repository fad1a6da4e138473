// Package problem holds the errors that the middleware and the proxy answer
// with, as RFC 9457 problem details. None holds internal error text.
package problem

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// MediaType is the Content-Type of a problem.
const MediaType = "application/problem+json"

// Header names the problem, and tells our own answer from the application's.
const Header = "Onceward-Problem"

// DeferredHeader tells the proxy's own 202 from one of the application's.
const DeferredHeader = "Onceward-Deferred"

const typePrefix = "urn:onceward:"

// A Problem is the body of one of our own error responses.
type Problem struct {
	Type           string `json:"type"`
	Title          string `json:"title"`
	Status         int    `json:"status"`
	Detail         string `json:"detail"`
	Retryable      bool   `json:"retryable"`
	OriginalStatus int    `json:"original_status,omitempty"`
	// Challenge, if set, is sent as WWW-Authenticate.
	Challenge string `json:"-"`
}

// New returns the problem of type urn:onceward:name.
func New(name string, status int, retryable bool, title, detail string) Problem {
	return Problem{Type: typePrefix + name, Title: title, Status: status, Detail: detail, Retryable: retryable}
}

// Name returns the last part of the problem's type.
func (p Problem) Name() string { return strings.TrimPrefix(p.Type, typePrefix) }

// A stripeError repeats a problem in the form of Stripe's API. Stripe's Node client
// ignores the status, and takes any body with no "error" member for a success.
type stripeError struct {
	Type    string `json:"type"`
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (p Problem) stripeType() string {
	switch {
	case p.Status == http.StatusConflict, p.Status == http.StatusUnprocessableEntity:
		return "idempotency_error"
	case p.Status < http.StatusInternalServerError:
		return "invalid_request_error"
	default:
		return "api_error"
	}
}

// Write sends p as the whole response.
func (p Problem) Write(w http.ResponseWriter) {
	body, _ := json.Marshal(struct { // strings and numbers always encode
		Problem
		Error stripeError `json:"error"`
	}{p, stripeError{p.stripeType(), p.Name(), p.Detail}})
	body = append(body, '\n')
	h := w.Header()
	h.Set("Content-Type", MediaType)
	h.Set("Content-Length", strconv.Itoa(len(body)))
	h.Set(Header, p.Name())
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	// Stripe's clients read this header in place of the body.
	h.Set("Stripe-Should-Retry", strconv.FormatBool(p.Retryable))
	if p.Status == http.StatusConflict || p.Status == http.StatusServiceUnavailable {
		h.Set("Retry-After", "1")
	}
	if p.Challenge != "" {
		h.Set("WWW-Authenticate", p.Challenge)
	}
	w.WriteHeader(p.Status)
	_, _ = w.Write(body) // a client that has gone cannot be told
}

// The problems that always read the same.
var (
	KeyReused = New("key-reused", http.StatusUnprocessableEntity, false, "Idempotency key reused",
		"This key was first used for a different request, or at another host, and that request may have run. If this is a retry, "+
			"a new key could run it twice: send it exactly as it was first sent, or check what became of it.")
	CallerChanged = New("caller-changed", http.StatusUnprocessableEntity, false, "Credentials changed",
		"This request was first sent with other credentials. It may have run, so a new key is not safe: "+
			"retry with the first credentials, or check what became of it.")
	InProgress = New("in-progress", http.StatusConflict, true, "Request in progress",
		"A request with this key is still running. Retry with the same key to get its response.")
	BodyUnreadable = New("body-unreadable", http.StatusBadRequest, true, "Request body unreadable",
		"The body did not arrive whole, and the request did not run. Send it again with the same key.")
	UpstreamUnreachable = New("upstream-unreachable", http.StatusBadGateway, true, "Upstream unreachable",
		"The request was not sent to the service, and did not run. Retry with the same key.")
	StoreUnavailable = New("store-unavailable", http.StatusServiceUnavailable, true, "Idempotency store unavailable",
		"The key could not be checked, so the request did not run. Retry with the same key.")
	NotCommitted = New("not-committed", http.StatusServiceUnavailable, true, "Transaction not committed",
		"The request's transaction was not confirmed. Retry with the same key: it is replayed if it committed, and runs if not.")
	Misconfigured = New("misconfigured", http.StatusInternalServerError, false, "Server misconfigured",
		"The server cannot guard this request, and it did not run. Tell the operator, whose log has the cause.")
	JournalFull = New("journal-full", http.StatusServiceUnavailable, true, "Too many requests waiting",
		"There is no room to keep this request until the service can take it, and it did not run. Retry with the same key.")
	NoRoute = New("no-route", http.StatusNotFound, false, "No route",
		"This server has no route for that host and path, and sent the request nowhere. Check the URL.")
	SignatureInvalid = New("signature-invalid", http.StatusUnauthorized, false, "Signature invalid",
		"The webhook's signature is missing, malformed, too old or wrong, and the delivery did not run. The operator's log says which.")
	TargetInvalid = New("target-invalid", http.StatusBadRequest, false, "Request target invalid",
		"This server forwards requests for paths, and opens no tunnels. Ask for a path that starts with /.")
)

// KeyMissing is for a request with no key, where one is required.
func KeyMissing(header string) Problem { return KeyMissingFrom("the " + header + " header") }

// KeyMissingFrom is KeyMissing for a key, or a part of one, at any place, such as "the id form field".
func KeyMissingFrom(place string) Problem {
	return New("key-missing", http.StatusBadRequest, false, "Idempotency key missing",
		fmt.Sprintf("Send %s, with a value that is unique to this request, such as a UUID.", place))
}

// KeyInvalid is for a malformed key. why completes "The idempotency key …".
func KeyInvalid(why string) Problem {
	return New("key-invalid", http.StatusBadRequest, false, "Idempotency key invalid",
		fmt.Sprintf("The idempotency key %s. Send one key of 1 to 255 printable ASCII characters, such as a UUID.", why))
}

// BodyTooLarge is for a guarded body over the limit.
func BodyTooLarge(limit int64) Problem {
	return New("body-too-large", http.StatusRequestEntityTooLarge, false, "Request body too large",
		fmt.Sprintf("The body is over the limit of %d bytes, and the request did not run. Send a smaller one.", limit))
}

// TooLargeToDefer is for a request that the proxy's journal could not hold even if it were empty.
func TooLargeToDefer() Problem {
	return New("body-too-large", http.StatusRequestEntityTooLarge, false, "Request body too large",
		"The request is too large to be kept for later, and did not run. Send a smaller one, or send it while the service is up, without respond-async.")
}

// OutcomeUnknown is for a key in doubt. The status is 502 or 504 for the request
// that met the fault, and 500 for later ones.
func OutcomeUnknown(status int, retryable bool) Problem {
	next := "A new key could run it twice: check what became of it, or ask the operator to resolve this key."
	if retryable {
		next = "Retry with the same key."
	}
	return New("outcome-unknown", status, retryable, "Outcome unknown", "This request may or may not have taken effect. "+next)
}

// ResponseRedacted is [ResponseNotKept] with another cause. A client has the same to do after both.
func ResponseRedacted(originalStatus int) Problem {
	p := ResponseNotKept(originalStatus)
	p.Detail = "This request ran, but its response has since been redacted. Do not send it again: read the result from the service."
	return p
}

// ResponseNotKept is for a request that ran, and whose response cannot be replayed.
func ResponseNotKept(originalStatus int) Problem {
	p := New("response-not-kept", http.StatusInternalServerError, false, "Response not kept",
		"This request ran, but its response was too large to keep. Do not send it again: read the result from the service.")
	p.OriginalStatus = originalStatus
	return p
}
