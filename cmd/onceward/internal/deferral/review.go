package deferral

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/backoff"
)

// A review sorts failed requests, by id, according to what has since become of their keys.
type review struct {
	done      []string // the key is done, by this same request
	cleared   []string // someone says that it did not happen
	outdated  []string // the key has come to another end: it is sent, fails again, and keeps that as its reason
	forgotten map[string]bool
}

// Resolved says that an operator has just resolved a key, and follows that up at once.
func (d *Deferrer) Resolved(ctx context.Context, name, key string) error {
	events, err := d.queue.find(ctx, Call{name, key})
	if err != nil {
		return err
	}
	r := review{forgotten: map[string]bool{}}
	for _, brief := range events {
		e, err := d.queue.get(ctx, brief.id)
		if err == nil {
			err = d.examine(ctx, e, &r)
		}
		if err != nil && !errors.Is(err, ErrNotFailed) {
			return err
		}
	}
	return d.followUp(ctx, &r)
}

// keepReviewing follows up what happens elsewhere: `onceward keys resolve`, another
// replica's console, or a client's own retry. It takes a tenth of the time at most.
func (d *Deferrer) keepReviewing(ctx context.Context) {
	for pause := time.Second; backoff.Sleep(ctx, pause); {
		began := time.Now()
		if err := d.reviewAll(ctx); err != nil {
			d.guard.Logger().DebugContext(ctx, "failed requests could not be reviewed", "error", err)
		}
		pause = max(time.Second, 10*time.Since(began))
	}
}

func (d *Deferrer) reviewAll(ctx context.Context) error {
	r := review{forgotten: map[string]bool{}}
	for e, err := range d.queue.list(ctx, failed, "") {
		if err == nil {
			err = d.examine(ctx, e, &r)
		}
		if err != nil {
			return err
		}
	}
	d.forgotten.Store(&r.forgotten)
	return d.followUp(ctx, &r)
}

// examine adds a failed event to the review, if there is news of its key.
func (d *Deferrer) examine(ctx context.Context, e event, r *review) error {
	if e.reason.Code == Unreadable {
		return nil
	}
	switch record, found, err := d.recordOf(ctx, e); {
	case !found, record.State == onceward.StateDamaged:
	case err != nil:
		return err
	case e.reason.Code == InDoubt && isForgotten(record):
		r.forgotten[e.id] = true
	case e.reason.Code == InDoubt && record.State == onceward.StateAbsent:
		r.cleared = append(r.cleared, e.id)
	case record.State != onceward.StateDone:
	case e.isDelivery(), d.judgeRecord(ctx, record, e.request) == nil:
		r.done = append(r.done, e.id)
	case !slices.Contains([]Code{KeyUsed, ServerError, SettingsChanged}, e.reason.Code):
		r.outdated = append(r.outdated, e.id)
	}
	return nil
}

// recordOf looks up a delivery only if it is in doubt: an inbox can hold very many others, and their repeats never run.
func (d *Deferrer) recordOf(ctx context.Context, e event) (record onceward.Entry, found bool, err error) {
	switch {
	case !e.isDelivery():
		record, err = d.guard.Get(ctx, e.Name, e.Key)
		return record, true, err
	case e.reason.Code == InDoubt:
		return d.deliveryRecord(ctx, e.request)
	default:
		return record, false, nil
	}
}

// isForgotten reports whether a key that was in doubt is gone with no verdict.
func isForgotten(e onceward.Entry) bool { return e.State == onceward.StateAbsent && !e.Resolved }

// followUp can lose a race with an operator or another replica. The next review then does what is left.
func (d *Deferrer) followUp(ctx context.Context, r *review) error {
	const batch = 100
	var errs []error
	for ids := range slices.Chunk(r.done, batch) {
		errs = append(errs, d.queue.discard(ctx, ids))
	}
	for ids := range slices.Chunk(r.cleared, batch) {
		errs = append(errs, d.queue.retry(ctx, ids, true))
	}
	for ids := range slices.Chunk(r.outdated, batch) {
		errs = append(errs, d.queue.retry(ctx, ids, false))
	}
	return errors.Join(errs...)
}
