package deferral

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/admit"
	"github.com/onceward/onceward/internal/problem"
	"github.com/onceward/onceward/oncehttp"
)

// An Inbox says which of a route's webhook deliveries are answered at once, and sent on later.
type Inbox struct {
	// Prefixes are the paths of those webhooks.
	Prefixes []string
	// For is how long a delivery is tried, before it is kept as failed.
	For time.Duration
	// TTL is how long the Guard remembers a delivery, or zero for ever.
	TTL time.Duration
}

// Keeps implements [admit.Inbox].
func (a *arrival) Keeps(path string) bool { return covers(a.route.Inbox.Prefixes, path) }

// Receive implements [admit.Inbox].
func (a *arrival) Receive(w http.ResponseWriter, r *http.Request, delivery admit.Delivery) admit.Result {
	added, err := a.keep(r, delivery)
	switch {
	case err != nil:
		a.turnedAway.Add(1)
		a.guard.Logger().WarnContext(r.Context(), "the inbox could not take a delivery", "error", err)
		if errors.Is(err, errFull) || errors.Is(err, errTooLarge) {
			return refuse(w, problem.JournalFull).End
		}
		return refuse(w, problem.StoreUnavailable).End
	case added:
		a.accepted.Add(1)
		w.WriteHeader(http.StatusOK)
		return admit.Result{Outcome: admit.Queued, Status: http.StatusOK}
	default:
		w.Header().Set("Idempotent-Replayed", "true")
		w.WriteHeader(http.StatusOK)
		return admit.Result{Outcome: admit.Replayed, Status: http.StatusOK}
	}
}

// keep queues a delivery, unless it is queued or done. The queue is asked first, because an event
// leaves it only after its record is written. A record that is not done promises no delivery.
func (a *arrival) keep(r *http.Request, delivery admit.Delivery) (added bool, err error) {
	call := Call{delivery.Name, delivery.Key}
	shownAs, _ := oncehttp.SplitKey(call.Key)
	events, err := a.queue.find(r.Context(), call)
	if delivery.Verified && len(events) > 0 && !events[0].verified {
		// That one may fail its check, so this waits beside it. The Guard runs only one of them.
		call.Key = oncehttp.JoinKey(shownAs, call.Key)
		events, err = a.queue.find(r.Context(), call)
	}
	if err != nil || len(events) > 0 {
		return false, err
	}
	record, err := entryOf(delivery)
	if record.State == onceward.StateDone || (err != nil && record.State != onceward.StateDamaged) {
		return false, err
	}
	_, added, err = a.queue.add(context.WithoutCancel(r.Context()), shownAs, &request{
		Call: call, accepted: time.Now(), method: r.Method, target: r.RequestURI, host: r.Host, client: r.RemoteAddr,
		header: r.Header, body: delivery.Body, upstream: a.owner(a.route), deliveryID: delivery.ID, verified: delivery.Verified,
	})
	return added, err
}

// entryOf returns only the entry's Key, State and Resolved.
func entryOf(delivery admit.Delivery) (onceward.Entry, error) {
	key, state, resolved, err := delivery.Record()
	return onceward.Entry{Key: key, State: onceward.State(state), Resolved: resolved}, err
}

// queues returns the paths whose requests the route may put in a queue.
func (r *Route) queues() []string { return slices.Concat(r.Prefixes, r.Inbox.Prefixes) }
