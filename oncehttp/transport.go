package oncehttp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/onceward/onceward/internal/caller"
	"github.com/onceward/onceward/internal/unanswered"
)

// A Transport is an [http.RoundTripper] that gives each POST and PATCH a random
// key, unless it has one, and retries with that key and the same bytes. Requests
// with no key pass through. The zero value is ready to use.
//
// Retrying is safe only against a server that honours keys. A body with no
// [http.Request.GetBody] is sent once.
//
// If a request is sent with the context of a call's work, and may have run without
// its result coming back, then an error from that work leaves the call in doubt.
type Transport struct {
	// Base sends each attempt. The default is [http.DefaultTransport].
	Base http.RoundTripper
	// Header holds the key. The default is Idempotency-Key.
	Header string
	// Methods get a key. The default is POST and PATCH.
	Methods []string
	// RedirectOrigins, such as "https://eu.example.com", get the key when a request
	// is redirected to them. By default only the request's own origin does.
	RedirectOrigins []string

	// MaxAttempts is how often Base is given a request. The default is 6. On a reused
	// connection that fails, net/http adds a resend of its own, with the same key.
	MaxAttempts int
	// AttemptTimeout limits each wait for a response's header. The default is none.
	AttemptTimeout time.Duration
	// FirstDelay is the longest delay before the first retry. It doubles up to
	// MaxDelay. The defaults are 500 ms and 10 seconds.
	FirstDelay, MaxDelay time.Duration
	// MaxRetryAfter is the longest Retry-After to wait for. Past it, or past the
	// context's deadline, the response is returned. The default is a minute.
	MaxRetryAfter time.Duration
}

type (
	keyKey     struct{}
	attemptKey struct{}
)

// WithKey has a [Transport] use this key for the POST or PATCH that is sent with
// the context. Each request needs its own. A header on the request wins. In the work
// of a call, [onceward.Call.ProviderKey] gives keys that a second run would send too.
func WithKey(ctx context.Context, key string) context.Context {
	return context.WithValue(ctx, keyKey{}, key)
}

// RoundTrip implements [http.RoundTripper]. The response's Request has the key.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	res, err := t.hop(req)
	// A POST that is redirected to a GET has run, and the GET was to bring its result.
	if req.Method != firstHop(req).Method && (err != nil || res.StatusCode >= http.StatusBadRequest) {
		unanswered.Note(req.Context())
	}
	return res, err
}

// hop sends one request of a chain of redirects, with a key if it is to have one.
func (t *Transport) hop(req *http.Request) (*http.Response, error) {
	header := http.CanonicalHeaderKey(cmp.Or(t.Header, defaultHeader))
	own, first := keyIn(req.Header, header), firstHop(req)
	foreign := req != first && !t.follows(first.URL, req.URL)
	nested := req.Context().Value(attemptKey{}) == own // an outer Transport is at work on it
	if nested || own == "" && (foreign || !t.keys(req.Method)) {
		return t.base().RoundTrip(req)
	}

	req = req.Clone(req.Context())
	if req.Header == nil {
		req.Header = http.Header{}
	}
	for name := range req.Header {
		if strings.EqualFold(name, header) {
			delete(req.Header, name)
		}
	}
	if foreign {
		return t.base().RoundTrip(req)
	}
	given, _ := req.Context().Value(keyKey{}).(string)
	key := cmp.Or(own, keyIn(first.Header, header), given, caller.NewKey())
	if err := t.check(key); err != nil {
		if req.Body != nil {
			_ = req.Body.Close() // it was never read
		}
		return nil, unsentError{err}
	}
	req.Header.Set(header, key)
	return t.deliver(req.WithContext(context.WithValue(req.Context(), attemptKey{}, key)))
}

// An unsentError is a refusal to send, which must not put the caller's own call in doubt.
type unsentError struct{ error }

func (e unsentError) Unwrap() error { return e.error }

// SafeToRetry is the sign that [unanswered.NeverSent] looks for.
func (unsentError) SafeToRetry() bool { return true }

func (t *Transport) check(key string) error {
	if strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }) {
		return fmt.Errorf("oncehttp: the idempotency key %q %w", key, caller.ErrKeyCharacter)
	}
	if t.MaxAttempts < 0 || min(t.AttemptTimeout, t.FirstDelay, t.MaxDelay, t.MaxRetryAfter) < 0 {
		return errors.New("oncehttp: the Transport has a negative count or duration")
	}
	return nil
}

// CloseIdleConnections passes on [http.Client.CloseIdleConnections].
func (t *Transport) CloseIdleConnections() {
	(&http.Client{Transport: t.base()}).CloseIdleConnections()
}

func (t *Transport) base() http.RoundTripper {
	if t.Base == nil {
		return http.DefaultTransport
	}
	return t.Base
}

func (t *Transport) keys(method string) bool {
	if len(t.Methods) == 0 {
		return method == http.MethodPost || method == http.MethodPatch
	}
	return slices.ContainsFunc(t.Methods, func(m string) bool { return strings.EqualFold(m, method) })
}

// keyIn also finds a name that was put into the map in another letter case.
func keyIn(h http.Header, header string) string {
	for name, values := range h {
		if len(values) > 0 && strings.EqualFold(name, header) {
			return values[0]
		}
	}
	return ""
}

// firstHop returns the request that a chain of redirects began with, as it was sent.
func firstHop(req *http.Request) *http.Request {
	for req.Response != nil && req.Response.Request != nil {
		req = req.Response.Request
	}
	return req
}

func (t *Transport) follows(from, to *url.URL) bool {
	return origin(from) == origin(to) || slices.ContainsFunc(t.RedirectOrigins, func(text string) bool {
		listed, err := url.Parse(text)
		return err == nil && origin(listed) == origin(to)
	})
}

func origin(u *url.URL) string {
	return strings.ToLower(u.Scheme+"://"+u.Hostname()) + ":" + cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
}
