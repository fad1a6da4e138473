package flow

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/outbox"
)

// Resolve says what became of a step or an undo, given its record from a [StepEntry], and has
// the run tried again at once. It is [onceward.Guard.Resolve], and also takes the other records
// that can park a run: a step whose result cannot be replayed, and an undo that failed for good.
func (f *Flow[In, Out]) Resolve(ctx context.Context, record onceward.Entry, v onceward.Verdict) error {
	if record.Name != f.steps {
		return fmt.Errorf("flow: the record %q key %q is not that of a step of %q", record.Name, record.Key, f.name)
	}
	key := inside.FlowKeyOf(record.Key)
	s, err := f.unfinished(ctx, key)
	switch {
	case err != nil:
	case record.State != onceward.StateDone:
		err = f.guard.Resolve(ctx, record, v)
	case !s.header.isStuckAt(record):
		err = movedOn(errors.New("that step is done, and is not what has parked the flow"))
	case v == onceward.DidNotHappen() && !record.Resolved && !strings.HasSuffix(record.Key, undoSuffix):
		err = errors.New("that step has run, so resolve it as having happened, with a result")
	default:
		err = inside.Records.Overrule(ctx, f.guard, record, v)
	}
	if err != nil {
		return f.wrap(key, err)
	}
	_ = f.wake(ctx, key, s) // or else it goes on after its backoff
	return nil
}

// Retry has an unfinished run tried again at once. An undo that failed for good runs again, and
// so does a run that was set aside for killing its process. A step in doubt stays in doubt.
func (f *Flow[In, Out]) Retry(ctx context.Context, key string) error {
	s, err := f.unfinished(ctx, key)
	if err == nil && s.header.cause == causeRecord && strings.HasSuffix(s.header.stuck, undoSuffix) {
		err = f.forgetFailure(ctx, s.header.stuck)
	}
	if err == nil {
		err = f.wake(ctx, key, s)
	}
	if err != nil {
		return f.wrap(key, err)
	}
	return nil
}

func (e *engine) forgetFailure(ctx context.Context, undoKey string) error {
	record, err := e.guard.Get(ctx, e.steps, undoKey)
	if err != nil || !onceward.IsPermanent(record.Err) {
		return err
	}
	return e.guard.Forget(ctx, record)
}

// Abort decides that an unfinished run is to be undone. Once it returns, no new step starts.
// A step that is under way ends first, and one in doubt must still be resolved. The run's
// callers then get a permanent error with the code "aborted", in which [ErrAborted] is found.
func (f *Flow[In, Out]) Abort(ctx context.Context, key string) error {
	return f.overrule(ctx, key, func(s status) (header, error) {
		next := s.header
		if next.phase == phaseSteps {
			next.phase, next.outcome = phaseUndos, inside.Records.Freeze(onceward.PermanentCode("aborted", ErrAborted))
		}
		return next, nil
	})
}

// Discard ends a parked run where it stands, and undoes nothing. It is for one that you have
// finished or undone by hand. Its callers get a permanent error with the code "discarded".
func (f *Flow[In, Out]) Discard(ctx context.Context, key string) error {
	return f.overrule(ctx, key, func(s status) (header, error) {
		if s.state() != StateParked {
			return header{}, movedOn(errors.New("it is not parked, and may yet end by itself; abort it instead"))
		}
		next := s.header.unparked()
		next.phase, next.outcome = phaseDiscarded, inside.Records.Freeze(onceward.PermanentCode("discarded", ErrAborted))
		return next, nil
	})
}

// overrule changes the header of a run that may be under way.
func (e *engine) overrule(ctx context.Context, key string, change func(status) (header, error)) error {
	s, err := e.tryOverrule(ctx, key, change)
	for errors.Is(err, onceward.ErrChanged) {
		s, err = e.tryOverrule(ctx, key, change)
	}
	if err != nil {
		return e.wrap(key, err)
	}
	backoff.Sleep(context.WithoutCancel(ctx), headerLife)
	_ = e.wake(ctx, key, s) // or else it goes on after its backoff
	return nil
}

func (e *engine) tryOverrule(ctx context.Context, key string, change func(status) (header, error)) (status, error) {
	s, err := e.unfinished(ctx, key)
	if err != nil {
		return s, err
	}
	next, err := change(s)
	switch {
	case err != nil, next.phase == s.header.phase:
	case s.unreadable != nil:
		err = s.unreadable
	default:
		_, err = e.putHeader(ctx, key, next)
	}
	return s, err
}

func (e *engine) unfinished(ctx context.Context, key string) (status, error) {
	s, err := e.look(ctx, key)
	switch {
	case err != nil:
		return s, err
	case s.header.ended():
		return s, movedOn(fmt.Errorf("it has ended, and is %s", s.state()))
	case !s.stored:
		return s, movedOn(ErrNotFound)
	default:
		return s, nil
	}
}

// movedOn marks an error, for the audit trail, as that of a change which found the run in another state, and did nothing.
func movedOn(err error) error { return audit.As(audit.Changed, err) }

func (e *engine) wake(ctx context.Context, key string, s status) error {
	if !s.setAside() {
		return e.queue.Hasten(ctx, key)
	}
	if err := e.box.Retry(ctx, key); !errors.Is(err, outbox.ErrNotFailed) {
		return err
	}
	return nil
}
