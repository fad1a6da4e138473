package deferral

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/admit"
	"github.com/onceward/onceward/internal/problem"
)

const acceptedDetail = `"The request is stored, and will be delivered. Send it again, with the same key, to get its response. ` +
	`A new key would run it twice."`

// Without the member "error", Stripe's Node client takes this body for the object that it asked for.
const acceptedBody = `{"status":"pending","detail":` + acceptedDetail +
	`,"error":{"type":"api_error","code":"deferred","message":` + acceptedDetail + "}}\n"

// An arrival is the gate of a request from a client.
type arrival struct {
	*Deferrer
	admit.Request
	route      *Route
	from       *http.Request
	deferrable bool
}

func (*arrival) Bypass() bool       { return true }
func (*arrival) Ended(admit.Result) {}

func (a *arrival) Admit(w http.ResponseWriter, r *http.Request, req admit.Request) admit.Decision {
	a.from, a.Request = r, req
	ctx := r.Context()
	// Every path is looked up: a request elsewhere must not take the key of one that waits.
	events, err := a.queue.find(ctx, Call{a.Name, a.Key})
	if err != nil {
		if ctx.Err() == nil {
			a.guard.Logger().WarnContext(ctx, "the deferred requests cannot be read", "error", err)
		}
		return refuse(w, problem.StoreUnavailable)
	}
	if i := slices.IndexFunc(events, func(e event) bool { return e.state == pending }); i >= 0 {
		return a.answerPending(w, events[i].fingerprint)
	}
	hasFailed := len(events) > 0
	if !a.Reruns && slices.ContainsFunc(events, func(e event) bool { return e.reason.Code == InDoubt }) {
		// A store that has lost the key would let it run again.
		switch e, err := a.guard.Get(ctx, a.Name, a.Key); {
		case errors.Is(err, onceward.ErrUnavailable):
			return refuse(w, problem.StoreUnavailable)
		case isForgotten(e):
			return refuse(w, problem.OutcomeUnknown(http.StatusInternalServerError, false))
		}
	}
	a.deferrable = covers(a.route.Prefixes, r.URL.Path)
	if a.deferrable && a.mustWait(ctx, hasFailed) {
		return a.accept(w)
	}
	return admit.Decision{}
}

// mustWait reports whether a request that may be deferred is to be.
func (a *arrival) mustWait(ctx context.Context, hasFailed bool) bool {
	// A client that asks again after a refusal must get to hear it, or it would ask for ever.
	if _, async := withoutAsync(a.from.Header); (!async || hasFailed) && a.route.upstream().check(ctx) == nil {
		return false
	}
	// A key with a past, and a store that is down, get the Guard's usual answer.
	e, err := a.guard.Get(ctx, a.Name, a.Key)
	return err == nil && e.State == onceward.StateAbsent
}

// Unsent defers a request that was claimed and could not be sent after all.
func (a *arrival) Unsent(w http.ResponseWriter) bool {
	a.route.upstream().doubt()
	if a.deferrable {
		a.accept(w)
	}
	return a.deferrable
}

// accept queues the request, and answers it whether or not that works.
func (a *arrival) accept(w http.ResponseWriter) admit.Decision {
	r := a.from
	body, err := a.Body()
	if err != nil {
		return refuse(w, problem.Overloaded)
	}
	header, _ := withoutAsync(r.Header) // or the upstream's own 202 would be the final answer
	fingerprint, added, err := a.queue.add(context.WithoutCancel(r.Context()), a.ClientKey, &request{
		Call: Call{a.Name, a.Key}, fingerprint: a.Fingerprint, accepted: time.Now(), method: r.Method, target: r.RequestURI,
		host: r.Host, client: r.RemoteAddr, header: header, body: body, upstream: a.owner(a.route),
	})
	if added {
		a.accepted.Add(1)
	}
	if err == nil {
		return a.answerPending(w, fingerprint)
	}
	a.turnedAway.Add(1)
	a.guard.Logger().WarnContext(r.Context(), "a request could not be deferred", "error", err)
	switch {
	case errors.Is(err, errTooLarge):
		return refuse(w, problem.TooLargeToDefer())
	case errors.Is(err, errFull):
		return refuse(w, problem.JournalFull)
	case errors.Is(err, errKeyTaken):
		return refuse(w, problem.UpstreamUnreachable)
	default:
		return refuse(w, problem.StoreUnavailable)
	}
}

// answerPending answers a request whose key is that of a pending one, which has this fingerprint.
func (a *arrival) answerPending(w http.ResponseWriter, fingerprint []byte) admit.Decision {
	if mismatch := a.Differs(fingerprint); mismatch != nil {
		return refuse(w, *mismatch)
	}
	h := w.Header()
	if _, async := withoutAsync(a.from.Header); async {
		h.Set("Preference-Applied", "respond-async")
	}
	h.Set(problem.DeferredHeader, "true")
	h.Set("Retry-After", "1")
	h.Set("Stripe-Should-Retry", "true")
	h.Set("Cache-Control", "no-store")
	h.Set("Content-Type", "application/json")
	h.Set("Content-Length", strconv.Itoa(len(acceptedBody)))
	w.WriteHeader(http.StatusAccepted)
	_, _ = io.WriteString(w, acceptedBody) // a client that has gone cannot be told
	return admit.Decision{End: admit.Result{Outcome: admit.Deferred, Status: http.StatusAccepted}}
}

func refuse(w http.ResponseWriter, p problem.Problem) admit.Decision {
	p.Write(w)
	return admit.Decision{End: admit.Refusal(p)}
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
	h.Del("Prefer")
	if len(rest) > 0 {
		h.Set("Prefer", strings.TrimSpace(strings.Join(rest, ",")))
	}
	return h, true
}
