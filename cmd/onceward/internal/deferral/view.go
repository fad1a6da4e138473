package deferral

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/onceward/onceward"
	operator "github.com/onceward/onceward/internal/operator/queue"
	"github.com/onceward/onceward/oncehttp"
)

// A view is a Deferrer as an [operator.Keyed], which describes its methods. It reads
// the queue's events as requests, and keeps the proxy's rules for a retry.
type view struct {
	d *Deferrer
	q pinned
}

// A journalView is an [operator.Folder] too.
type journalView struct{ view }

func (v journalView) Dir() string { return v.d.config.queueName() }

// Queues returns the console's view of the queue. It is an inbox if it has never had a path to defer.
func (d *Deferrer) Queues() []operator.Named {
	v := view{d, d.queue.pinned()}
	named := operator.Named{Queue: v, Kind: operator.Deferred, Name: d.config.queueName()}
	if !d.config.shared() {
		named.Queue, named.Name = journalView{v}, filepath.Base(named.Name)
	}
	if all := *d.served.Load(); len(all) > 0 && !slices.ContainsFunc(all, func(s served) bool { return !s.inbox }) {
		named.Kind = operator.Inbox
	}
	return []operator.Named{named}
}

func (v view) Stats(ctx context.Context) (operator.Stats, error) {
	b, err := v.d.queue.backlog(ctx)
	down := slices.ContainsFunc(*v.d.routes.Load(), func(r *Route) bool { return r.upstream().isDown(ctx, b.Pending > 0) })
	return operator.Stats{Pending: b.Pending, Failed: b.Failed, OldestPending: b.OldestPending, Bytes: b.Bytes, UpstreamDown: down}, err
}

func (v view) Page(ctx context.Context, state operator.State, cursor string, limit int) ([]operator.Event, string, error) {
	events, next, err := v.q.Page(ctx, state, cursor, limit)
	if err != nil {
		return nil, "", err
	}
	asking := true // a journal's events are still listed while the store is down
	for i := range events {
		events[i], asking = v.describe(ctx, events[i], asking)
	}
	return events, next, nil
}

func (v view) Get(ctx context.Context, id, version string) (operator.Event, error) {
	e, err := v.q.Get(ctx, id, version)
	if err == nil {
		e, _ = v.describe(ctx, e, true)
	}
	return e, err
}

// describe adds what e's request says and, while asking, what its record does. It reports whether to go on asking the store.
func (v view) describe(ctx context.Context, e operator.Event, asking bool) (operator.Event, bool) {
	r, err := v.q.request(e)
	e.Data = nil
	if err != nil {
		e.Reason = "it cannot be read: " + err.Error()
		return e, asking
	}
	reason := parseReason(withoutNextTry(e.Reason))
	e.Name, e.Key, e.Method, e.Path = r.Name, r.Key, r.method, r.shownPath()
	e.ClientKey, e.Caller = oncehttp.SplitKey(r.Key)
	if r.isDelivery() {
		e.Key, e.ClientKey, e.Caller = r.deliveryID, r.deliveryID, ""
	}
	e.Reason, e.Status = reason.Text, reason.status()
	if e.State != operator.Failed || (reason.Code != InDoubt && reason.Code != ServerError) {
		return e, asking
	}
	e.InDoubt = reason.Code == InDoubt
	if !asking {
		return e, false
	}
	record, found, err := v.d.recordOf(ctx, event{request: r, reason: reason})
	switch {
	case !found || err != nil:
	case e.InDoubt && isForgotten(record):
		e.InDoubt, e.Reason = false, e.Reason+"; the store has lost its key, so retry or discard it"
	case e.InDoubt:
		e.Key = record.Key
	default:
		if res, err := oncehttp.ParseResponse(record.Result); err == nil {
			e.Status = res.Status
		}
	}
	return e, !errors.Is(err, onceward.ErrUnavailable)
}

func (v view) Retry(ctx context.Context, id, version string) error {
	e, err := v.q.Get(ctx, id, version)
	if err != nil {
		return err
	}
	if e.State != operator.Failed {
		return operator.ErrNotFailed
	}
	forgot, err := v.clearKey(ctx, e)
	if err != nil {
		return err
	}
	err = v.q.Retry(ctx, id, version)
	if err != nil && forgot { // not wrapped, since something has been changed
		return fmt.Errorf("its stored server error was forgotten, but it may not have been retried: %s", err.Error())
	}
	return err
}

// clearKey refuses a retry that could only fail again, and forgets a server error that the retry would get.
func (v view) clearKey(ctx context.Context, e operator.Event) (forgot bool, err error) {
	reason := parseReason(e.Reason)
	r, unreadable := v.q.request(e)
	if readable := unreadable == nil; !readable || (reason.Code != InDoubt && reason.Code != ServerError) {
		return false, nil
	}
	record, _, err := v.d.recordOf(ctx, event{request: r, reason: reason})
	switch {
	case err != nil:
		return false, operator.Refusal("its key cannot be read from the store")
	case record.State == onceward.StateInDoubt && !v.d.reruns(r):
		return false, operator.Refusal("its key is in doubt, so resolve the key instead")
	case reason.Code != ServerError || !v.d.holdsServerError(ctx, record, r):
		return false, nil
	}
	// If the event is still the same, the record that was read is not that of another operator's retry.
	if _, err := v.q.Get(ctx, e.ID, e.Version); err != nil {
		return false, err
	}
	err = v.d.guard.Forget(ctx, record)
	if errors.Is(err, onceward.ErrChanged) {
		return false, operator.ErrChanged
	}
	return err == nil, err
}

func (v view) Discard(ctx context.Context, id, version string) error {
	return v.q.Discard(ctx, id, version)
}

func (v view) Resolved(ctx context.Context, name, key string) error {
	return v.d.Resolved(ctx, name, key)
}

func (v view) OfKey(ctx context.Context, name, key string) (found []operator.Event, err error) {
	events, err := v.d.queue.find(ctx, Call{name, key})
	if err == nil && len(events) == 0 && v.d.mayBeWebhook(name) {
		events, err = v.d.deliveriesOf(ctx, name, key)
	}
	for _, brief := range events {
		e, readErr := v.q.ByID(ctx, brief.id)
		if readErr == nil {
			e, _ = v.describe(ctx, e, true)
			found = append(found, e)
		} else if !errors.Is(readErr, operator.ErrChanged) {
			err = readErr
		}
	}
	return found, err
}

func (d *Deferrer) mayBeWebhook(name string) bool {
	return slices.ContainsFunc(*d.served.Load(), func(s served) bool { return s.inbox }) &&
		!slices.ContainsFunc(*d.routes.Load(), func(r *Route) bool { return r.Name == name })
}

// deliveriesOf searches for a while, since a delivery is queued under more than its id.
func (d *Deferrer) deliveriesOf(ctx context.Context, name, id string) (found []event, err error) {
	const enough = 20
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for _, s := range []state{failed, pending} {
		for e, err := range d.queue.list(ctx, s, id[:min(len(id), 64)]) {
			if err != nil || len(found) == enough {
				return found, err
			}
			if e.Name == name && e.deliveryID == id {
				found = append(found, e.brief())
			}
		}
	}
	return found, nil
}
