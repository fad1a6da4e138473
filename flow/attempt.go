package flow

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/outbox"
)

// An attempt is one call of a flow's function, from the top, under the lease of the run's event.
type attempt struct {
	*engine
	key string

	// turn is held while a step runs, and guards the fields of this group.
	turn      sync.Mutex
	header    header
	read      time.Time           // when the header was last read
	recorded  map[string]recorded // the steps that this attempt has yet to replay
	used      map[string]bool     // the names that it has met
	next      int                 // the position of the next new step
	undos     []undo
	unsettled bool // whether a step has begun and has given no outcome

	mu   sync.Mutex
	halt *halt // under mu
}

type attemptKey struct{}

func attemptFrom(ctx context.Context) *attempt {
	a, _ := ctx.Value(attemptKey{}).(*attempt)
	return a
}

// process is the outbox's handler. Its errors are never permanent: only the header can end a flow.
func (e *engine) process(ctx context.Context, data []byte) error {
	<-e.opened
	this := outbox.AttemptFrom(ctx)
	a := &attempt{engine: e, key: this.ID, read: time.Now(), used: map[string]bool{}, next: 1}
	ev, err := decodeEvent(data)
	if err == nil {
		err = a.advance(ctx, ev, this.Number)
	}
	if a.header.ended() || (a.halted() != nil && a.header.cause != notParked) {
		e.waiters.tell(a.key, notice{a.header, this.Number})
	} else {
		e.waiters.tell(a.key, notice{})
	}
	if err == nil {
		err = a.retire(ctx, ev)
	}
	switch h := a.halted(); {
	case err == nil:
		return nil
	case isClosed(e.closing):
		return backoff.AtOnce(onceward.NotDone(err))
	case h != nil && h.cause != notParked:
		return backoff.Quiet(onceward.NotDone(err))
	default:
		return onceward.NotDone(err)
	}
}

// advance takes the flow as far as it will go, and returns nil once it has ended.
func (a *attempt) advance(ctx context.Context, ev event, number int) error {
	stored, err := a.records.header(ctx, a.key)
	if err != nil {
		return err
	}
	a.header = stored.forEvent(ev)
	if a.header.ended() || ev.ended {
		return nil
	}
	// Reading the recorded steps is skipped only for a run that a caller on this replica has just
	// made. Attempt number 1 alone does not prove that it has none, since a number can come again
	// after a crash.
	if number > 1 || !a.waiters.made(a.key, ev.run) {
		if err := a.loadHistory(ctx); err != nil {
			return err
		}
	}
	ctx = context.WithValue(ctx, attemptKey{}, a)
	a.contain(ctx, func(ctx context.Context) { a.runFunction(ctx, ev.input) })
	if a.header.phase == phaseUndos && len(a.recorded) == 0 && !a.unsettled {
		a.resume() // every undo is known, so it no longer matters how the function ended
		a.contain(ctx, a.undoAll)
	}
	if a.header.ended() {
		return nil
	}
	return a.noteHalt(ctx)
}

func (a *attempt) loadHistory(ctx context.Context) error {
	steps, err := a.history(ctx, a.key, a.header.run, false)
	a.recorded = make(map[string]recorded, len(steps))
	for _, step := range steps {
		a.recorded[step.Name], a.next = step, step.position+1
	}
	return err
}

// contain parks a flow whose code panics. A step that panics has been left in doubt by then.
func (a *attempt) contain(ctx context.Context, fn func(context.Context)) {
	defer func() {
		if p := recover(); p != nil {
			a.guard.Logger().ErrorContext(ctx, "flow: a function panicked", "flow", a.name, "key", a.key, "panic", p, "stack", string(debug.Stack()))
			_ = a.park(causeCode, fmt.Errorf("panic: %v", p))
		}
	}()
	fn(ctx)
}

// runFunction stores the flow's result or its abort, or else halts the attempt.
func (a *attempt) runFunction(ctx context.Context, input []byte) {
	result, err := a.callFunction(ctx, input)
	next := a.header
	switch {
	case a.halted() != nil:
		return
	case ctx.Err() != nil && err != nil: // an error that is marked permanent may only report this
		_ = a.later(context.Cause(ctx))
		return
	case err != nil && !onceward.IsPermanent(err) && (next.phase == phaseSteps || len(a.recorded) > 0):
		_ = a.later(err)
		return
	case len(a.recorded) > 0:
		_ = a.parkAsChanged("its end")
		return
	case next.phase == phaseUndos:
		return
	case err != nil:
		next.phase, next.outcome = phaseUndos, inside.Records.Freeze(err)
	default:
		next.phase, next.outcome = phaseDone, result
	}
	a.decide(ctx, next)
}

// callFunction keeps the turn, so that a goroutine which outlives the function can start no step.
func (a *attempt) callFunction(ctx context.Context, input []byte) ([]byte, error) {
	defer func() {
		if !a.turn.TryLock() {
			_ = a.park(causeCode, errors.New("the function returned while a step was running; steps run one after another"))
			a.turn.Lock()
		}
	}()
	return a.function(ctx, input)
}

func (a *attempt) parkAsChanged(reached string) error {
	var first recorded
	for _, step := range a.recorded {
		if first.position == 0 || step.position < first.position {
			first = step
		}
	}
	return a.park(causeCode, fmt.Errorf("its code has changed: it reached %s without replaying the recorded step %q; "+
		"deploy code that still has that step", reached, first.Name))
}

// decide stores the flow's next phase, or else halts the attempt.
func (a *attempt) decide(ctx context.Context, next header) {
	if err := a.write(ctx, next.unparked()); err != nil {
		_ = a.later(err)
	}
}

func (a *attempt) write(ctx context.Context, next header) error {
	if !a.queue.Holds(ctx) {
		return onceward.ErrLeaseLost
	}
	next, err := a.putHeader(ctx, a.key, next)
	if err == nil {
		a.header = next
	}
	return err
}

// retire gives the records of a flow that has ended their TTL.
func (a *attempt) retire(ctx context.Context, ev event) error {
	if a.header.phase == phaseDiscarded {
		if err := a.forgetDoubt(ctx, a.key, ev.run); err != nil {
			return err
		}
	}
	if a.ttl <= 0 || a.header.run != ev.run { // or else the event repeats a flow that had ended
		return nil
	}
	if !ev.ended {
		if err := a.queue.Rewrite(ctx, event{ended: true, run: ev.run, fingerprint: ev.fingerprint}.encode()); err != nil {
			return err
		}
	}
	left := max(a.ttl-a.header.age, time.Millisecond)
	if err := a.expire(ctx, a.key, ev.run, left); err != nil {
		return err
	}
	return inside.Records.Expire(ctx, a.guard, a.headers, a.key, left)
}
