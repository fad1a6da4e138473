package audit

// A full store takes no entry, and must still take the changes that make room in it.

import (
	"context"
	"errors"
	"os"
)

// A writeError comes from a store that has just answered a read.
type writeError struct{ error }

func (w writeError) Unwrap() error { return w.error }

// mayBeFull reports whether the store turned a write down. Stores have no common way to say
// that they are full, but one that hangs, or that cannot be read, has another trouble.
func mayBeFull(err error) bool {
	_, isWrite := errors.AsType[writeError](err)
	return isWrite && !isSilence(err)
}

func isSilence(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) || errors.Is(err, os.ErrDeadlineExceeded)
}

func (a Action) freesRoom() bool { return a == Forget || a == Discard }

// catchUp writes the entries of a change that went first, and tells of each that it cannot.
func (t *Trail) catchUp(ctx context.Context, drafts []*draft, results []error) {
	var err error
	for i, d := range drafts {
		d.conclude(results[i])
		if !isSilence(err) { // or else each would wait for the store in turn
			err = t.write(ctx, d)
		}
		switch e := d.entry; {
		case err == nil:
		case d.version != 0:
			t.Log.WarnContext(ctx, "onceward: an audit entry may lack its outcome, or be missing from its subject's history", "entry", e.ID, "error", err)
		case t.Missed != nil:
			t.Missed(e, err)
		default:
			t.LogMissed(ctx, e, err)
		}
	}
}

// LogMissed puts in the log what the trail could not take.
func (t *Trail) LogMissed(ctx context.Context, e Entry, err error) {
	t.Log.WarnContext(ctx, "onceward: a change is missing from the audit trail, which could not be written",
		"action", e.Action, "outcome", e.Outcome, "name", e.Subject.Name, "key", e.Subject.Key,
		"actor", e.Actor, "via", e.Via, "reason", e.Reason, "error", err)
}
