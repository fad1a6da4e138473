package deferral_test

import (
	"errors"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/deferral"
	"github.com/onceward/onceward/internal/operator/queue"
	"github.com/onceward/onceward/oncehttp"
)

func (r *rig) view() queue.Keyed { return r.Queues()[0].Queue.(queue.Keyed) }

// shown waits until the console would show one event, which is as wanted.
func (r *rig) shown(wanted func(queue.Event) bool) (e queue.Event) {
	r.Helper()
	r.eventually("the event to be shown", func() bool {
		events, _, err := r.view().Page(r.Context(), "", "", 10)
		r.check(err)
		if len(events) == 1 {
			e = events[0]
		}
		return len(events) == 1 && wanted(e)
	})
	return e
}

func hasFailed(e queue.Event) bool { return e.State == queue.Failed }

func (r *rig) upstreamDown() bool {
	s, err := r.view().Stats(r.Context())
	r.check(err)
	return s.UpstreamDown
}

func (r *rig) resolveWith(name, key string, status int) {
	verdict, err := oncehttp.Happened(status, nil, nil)
	r.check(err)
	e, err := r.guard.Get(r.Context(), name, key)
	r.check(errors.Join(err, r.guard.Resolve(r.Context(), e, verdict)))
}

func TestAPendingRequestShowsWhyItWaits(t *testing.T) {
	eachQueue(t, func(r *rig) {
		r.start(oncehttp.Scope(func(req *http.Request) string { return req.Header.Get("Customer") }))
		r.expect("202", "/orders/7?token=hush", "tea", "Customer", "a")
		r.eventually("the upstream to show as down", r.upstreamDown)
		r.up(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "600")
			w.WriteHeader(http.StatusTooManyRequests)
		})
		e := r.shown(func(e queue.Event) bool { return e.Status == 429 && time.Until(e.Due) > 9*time.Minute })
		if e.State != queue.Pending || e.Method+" "+e.Path != "POST /orders/7" || e.ClientKey != "k" || e.Caller == "" ||
			e.Attempts == 0 || e.Reason != "the upstream answered 429" || e.Data != nil || r.upstreamDown() {
			r.Errorf("got %+v", e)
		}
		if of, err := r.view().OfKey(r.Context(), e.Name, e.Key); err != nil || len(of) != 1 || of[0].ID != e.ID {
			r.Errorf("its key has %+v, %v", of, err)
		}
	})
}

func TestAnOperatorChangesOnlyTheFailureThatWasShown(t *testing.T) {
	eachQueue(t, func(r *rig) {
		r.start().up(status(500), status(500))
		r.expect("202", "/orders", "tea", "Prefer", "respond-async")
		first := r.shown(hasFailed)
		r.check(r.view().Retry(r.Context(), first.ID, first.Version))
		r.settle(1, 2)
		for _, err := range []error{r.view().Retry(r.Context(), first.ID, first.Version), r.view().Discard(r.Context(), first.ID, first.Version)} {
			if !errors.Is(err, queue.ErrChanged) {
				r.Errorf("at the old version, got %v", err)
			}
		}
		second := r.shown(func(e queue.Event) bool { return e.Status == 500 }) // the stale retry has forgotten nothing
		r.check(r.view().Discard(r.Context(), second.ID, second.Version))
		r.settle(0, 2)
	})
}

func TestAVerdictOf502FinishesARequest(t *testing.T) {
	for name, followUp := range map[string]func(*rig, queue.Event){
		"from the console":      func(r *rig, _ queue.Event) { r.check(r.view().Resolved(r.Context(), "http", "k")) },
		"from the command line": func(*rig, queue.Event) {},
		"and then a retry": func(r *rig, e queue.Event) {
			if err := r.view().Retry(r.Context(), e.ID, e.Version); !errors.Is(err, queue.ErrChanged) { // a review can come first
				r.check(err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachQueue(t, func(r *rig) {
				r.start().up(hangUp)
				r.expect("202", "/orders", "tea", "Prefer", "respond-async")
				e := r.shown(hasFailed)
				if _, refused := errors.AsType[queue.Refusal](r.view().Retry(r.Context(), e.ID, e.Version)); !refused || !e.InDoubt {
					r.Errorf("a retry of %+v was not refused", e)
				}
				r.resolveWith(e.Name, e.Key, http.StatusBadGateway)
				followUp(r, e)
				r.settle(0, 1)
				r.expect("502", "/orders", "tea")
			})
		})
	}
}

func TestADeliveryInDoubtLeadsToItsKey(t *testing.T) {
	eachInbox(t, func(r *rig) {
		r.config.Prefixes = nil
		r.start(hook(oncehttp.OnDoubt(onceward.Hold))).up(status(503), hangUp)
		r.receive("evt_1")
		e := r.shown(hasFailed)
		of, err := r.view().OfKey(r.Context(), e.Name, e.Key)
		r.check(err)
		if !e.InDoubt || e.ClientKey != "evt_1" || e.Path != "/hooks" || r.Queues()[0].Kind != queue.Inbox ||
			!slices.ContainsFunc(of, func(o queue.Event) bool { return o.ID == e.ID }) {
			r.Errorf("got %+v, and its key has %+v", e, of)
		}
		r.wantFailure(2, deferral.InDoubt)
		r.resolveWith(e.Name, e.Key, http.StatusBadGateway)
		r.settle(0, 2)
	})
}
