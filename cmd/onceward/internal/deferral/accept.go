package deferral

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/admit"
	"github.com/onceward/onceward/internal/prefix"
	"github.com/onceward/onceward/internal/problem"
	"github.com/onceward/onceward/journal"
)

// Header tells the proxy's 202 from one of the upstream's.
const Header = problem.DeferredHeader

const acceptedDetail = `"The request is stored, and will be delivered. Send it again, with the same key, to get its response. ` +
	`A new key would run it twice."`

// Without the member "error", Stripe's Node client takes this body for the object that it asked for.
const acceptedBody = `{"status":"pending","detail":` + acceptedDetail +
	`,"error":{"type":"api_error","code":"deferred","message":` + acceptedDetail + "}}\n"

// An arrival is the gate of a request from a client.
type arrival struct {
	queue *Queue
	// Set if the request may be deferred.
	from *http.Request
	admit.Request
}

func (a *arrival) Ended(string, int) {}

func (a *arrival) Admit(w http.ResponseWriter, r *http.Request, req admit.Request) admit.Decision {
	q, path := a.queue, prefix.Clean(r.URL.Path)
	c := Call{req.Name, req.Key}
	switch t, err := q.onDisk(r.Context(), c); {
	case err != nil:
		return refuse(w, problem.StoreUnavailable)
	case t != nil:
		return answerPending(w, r, req, t)
	}
	failures := q.failuresOf(c)
	if !req.Reruns && slices.ContainsFunc(failures, Failure.InDoubt) {
		// A store that has lost the key would let it run again.
		switch e, err := q.guard.Get(r.Context(), c.Name, c.Key); {
		case errors.Is(err, onceward.ErrUnavailable):
			return refuse(w, problem.StoreUnavailable)
		case isForgotten(e):
			return refuse(w, problem.OutcomeUnknown(http.StatusInternalServerError, false))
		}
	}
	if !slices.ContainsFunc(q.Prefixes, func(p string) bool { return prefix.Covers(p, path) }) {
		return admit.Decision{}
	}
	a.from, a.Request = r, req
	// A client that asks again after a refusal must get to hear it, or it would ask for ever.
	if _, async := withoutAsync(r.Header); (!async || len(failures) > 0) && q.upstream.check(r.Context()) == nil {
		return admit.Decision{}
	}
	// A key with a past, and a store that is down, get the Guard's usual answer.
	if e, err := q.guard.Get(r.Context(), req.Name, req.Key); err != nil || e.State != onceward.StateAbsent {
		return admit.Decision{}
	}
	return a.accept(w)
}

// Divert journals a request that was claimed and could not be sent after all, and
// answers it. It reports false for one that may not be deferred.
func Divert(ctx context.Context, w http.ResponseWriter) bool {
	switch gate := admit.From(ctx).(type) {
	case *delivery:
		gate.queue.upstream.doubt()
	case *arrival:
		if gate.queue.upstream.doubt(); gate.from != nil {
			gate.accept(w)
			return true
		}
	}
	return false
}

func (a *arrival) accept(w http.ResponseWriter) admit.Decision {
	q, r, c := a.queue, a.from, Call{a.Name, a.Key}
	body, err := a.Body()
	if err != nil {
		return refuse(w, problem.Overloaded)
	}
	header, _ := withoutAsync(r.Header) // or the upstream's own 202 would be the final answer
	stored := request{c, a.Fingerprint, time.Now(), r.Method, r.RequestURI, r.Host, r.RemoteAddr, header, body}
	id := a.ClientKey + "~" + strings.ToLower(rand.Text()[:10]) // a key can come again after its event has failed
	t, err := q.post(r.Context(), id, &stored)
	if err == nil {
		return answerPending(w, r, a.Request, t)
	}
	q.guard.Logger().WarnContext(r.Context(), "a request could not be journaled", "error", err)
	switch {
	case errors.Is(err, journal.ErrTooLarge):
		return refuse(w, problem.TooLargeToDefer())
	case errors.Is(err, journal.ErrFull):
		return refuse(w, problem.JournalFull)
	default:
		return refuse(w, problem.StoreUnavailable)
	}
}

func answerPending(w http.ResponseWriter, r *http.Request, req admit.Request, t *ticket) admit.Decision {
	if mismatch := req.Differs(t.fingerprint); mismatch != nil {
		return refuse(w, *mismatch)
	}
	h := w.Header()
	if _, async := withoutAsync(r.Header); async {
		h.Set("Preference-Applied", "respond-async")
	}
	h.Set(Header, "true")
	h.Set("Retry-After", "1")
	h.Set("Stripe-Should-Retry", "true")
	h.Set("Cache-Control", "no-store")
	h.Set("Content-Type", "application/json")
	h.Set("Content-Length", strconv.Itoa(len(acceptedBody)))
	w.WriteHeader(http.StatusAccepted)
	_, _ = io.WriteString(w, acceptedBody) // a client that has gone cannot be told
	return admit.Decision{Outcome: "deferred", Status: http.StatusAccepted}
}

func refuse(w http.ResponseWriter, p problem.Problem) admit.Decision {
	p.Write(w)
	return admit.Decision{Outcome: p.Name(), Status: p.Status}
}

// withoutAsync takes respond-async out of Prefer (RFC 7240), and reports whether it was there.
func withoutAsync(h http.Header) (http.Header, bool) {
	all := strings.Split(strings.Join(h["Prefer"], ","), ",")
	rest := slices.DeleteFunc(slices.Clone(all), func(preference string) bool {
		name, _, _ := strings.Cut(preference, ";")
		return strings.EqualFold(strings.Trim(name, " \t"), "respond-async")
	})
	if len(rest) == len(all) {
		return h, false
	}
	h = h.Clone()
	if h.Del("Prefer"); len(rest) > 0 {
		h.Set("Prefer", strings.TrimSpace(strings.Join(rest, ",")))
	}
	return h, true
}
