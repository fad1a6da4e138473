package deferral

import (
	"bytes"
	"context"
	"errors"
	"net/http"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/admit"
	"github.com/onceward/onceward/internal/problem"
	"github.com/onceward/onceward/oncehttp"
)

var (
	withhold  = admit.Decision{End: admit.Result{Outcome: admit.Withheld}}
	errNoRoom = errors.New("the proxy had no room for it")
)

// present hands a queued request to the proxy, as its client would. If the middleware
// takes it for the call that it was accepted as, decide says what follows. If not,
// it goes no further, and there is an error.
func (d *Deferrer) present(ctx context.Context, route *Route, r *request, decide func(admit.Request) admit.Decision) (answer, error) {
	s := d.newStandIn(route, r)
	s.decide = decide
	return s.present(ctx, s)
}

func (d *Deferrer) newStandIn(route *Route, r *request) *standIn {
	return &standIn{Deferrer: d, route: route, request: r, answer: answer{header: http.Header{}}}
}

// present takes a gate that is s, or is built on it.
func (s *standIn) present(ctx context.Context, gate admit.Gate) (answer, error) {
	revived, err := s.request.revive(ctx)
	if err != nil {
		return answer{}, unreadable(err)
	}
	s.run(revived, gate)
	switch {
	case s.recognised:
		return s.answer, nil
	case s.answer.RefusedAs(problem.Overloaded):
		return answer{}, errNoRoom
	default:
		return answer{}, onceward.Permanent(errSettingsChanged)
	}
}

// A standIn takes the place of a queued request's client, and is its gate.
type standIn struct {
	*Deferrer
	route      *Route
	request    *request
	decide     func(admit.Request) admit.Decision
	recognised bool
	answer     answer
}

func (s *standIn) Header() http.Header { return s.answer.header }
func (*standIn) WriteHeader(int)       {}
func (*standIn) Flush()                {}

// bodyShown is as much of an answer as fits in a journal's reason, beside the rest.
const bodyShown = 160

func (s *standIn) Write(p []byte) (int, error) {
	s.answer.bodyStart = append(s.answer.bodyStart, p[:min(len(p), bodyShown-len(s.answer.bodyStart))]...)
	return len(p), nil
}

func (*standIn) Bypass() bool           { return false }
func (s *standIn) Ended(r admit.Result) { s.answer.Result = r }

// AcceptedKey implements [admit.Keeper].
func (s *standIn) AcceptedKey() string { return s.request.Key }

func (s *standIn) Unsent(http.ResponseWriter) bool {
	s.route.upstream().doubt()
	return false
}

func (s *standIn) Admit(_ http.ResponseWriter, _ *http.Request, req admit.Request) admit.Decision {
	if (Call{req.Name, req.Key}) != s.request.Call {
		return withhold
	}
	if mismatch := req.Differs(s.request.fingerprint); mismatch != nil {
		return admit.Decision{End: admit.Result{Outcome: admit.Withheld, Problem: mismatch}}
	}
	s.recognised = true
	return s.decide(req)
}

func (s *standIn) run(r *http.Request, gate admit.Gate) {
	defer func() {
		// The middleware has left the key in doubt, as it does for a response that is cut off.
		if p := recover(); p != nil && p != http.ErrAbortHandler { //nolint:errorlint // net/http compares it this way too
			s.guard.Logger().ErrorContext(r.Context(), "a delivery panicked", "panic", p)
		}
	}()
	s.route.Proxy.ServeThrough(s, r, gate)
}

// judgeRecord says, as a deliverFunc would, what a key that is done means for r. A server error does
// not finish it: an upstream that is starting could use up a whole backlog with those. A verdict does, whatever its status.
func (d *Deferrer) judgeRecord(ctx context.Context, e onceward.Entry, r *request) error {
	if err := d.checkFingerprint(ctx, e.Fingerprint, r); err != nil {
		return err
	}
	if res, err := oncehttp.ParseResponse(e.Result); err == nil && res.Status >= 500 && !e.Resolved {
		return onceward.Permanent(errServerError)
	}
	return nil
}

// checkFingerprint returns nil if stored is one of r's. A request has one in each
// format, and only the middleware can tell them.
func (d *Deferrer) checkFingerprint(ctx context.Context, stored []byte, r *request) error {
	if bytes.Equal(stored, r.fingerprint) {
		return nil
	}
	route, err := d.routeOf(r)
	if err != nil {
		return err
	}
	var mismatch *problem.Problem
	_, err = d.present(ctx, route, r, func(req admit.Request) admit.Decision {
		mismatch = req.Differs(stored)
		return withhold
	})
	switch {
	case mismatch == nil:
		return err
	case mismatch.Type == problem.Overloaded.Type:
		return errNoRoom
	default:
		return onceward.Permanent(errKeyUsed)
	}
}
