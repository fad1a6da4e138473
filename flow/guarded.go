package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/tracing"
	"github.com/onceward/onceward/internal/wire"
)

// A call is a step, or its undo.
type call struct {
	stepConfig
	name     string
	position int
	isUndo   bool
}

func (c call) String() string {
	if c.isUndo {
		return fmt.Sprintf("the undo of step %q", c.name)
	}
	return fmt.Sprintf("step %q", c.name)
}

func (a *attempt) recordKey(c call) string {
	key := stepPrefix(a.key, a.header.run) + strconv.Itoa(c.position)
	if c.isUndo {
		key += undoSuffix
	}
	return key
}

// named tells the call's span which step it is.
func (a *attempt) named(ctx context.Context, c call) context.Context {
	if inside.SettingsOf(a.guard).Tracer == nil {
		return ctx
	}
	return tracing.WithStep(ctx, tracing.Step{Name: c.name, IsUndo: c.isUndo})
}

// callOptions sets everything that could come from the Guard's defaults.
func (a *attempt) callOptions(c call) []onceward.CallOption {
	stable := strconv.AppendBool(wire.AppendString(wire.AppendString(nil, a.key), c.name), c.isUndo)
	opts := []onceward.CallOption{
		onceward.TTL(0), onceward.ExpireDoubt(0), onceward.Encoding(nil), onceward.OnDoubt(c.policy),
		onceward.Wait(inside.SettingsOf(a.guard).Lease), // a dead replica's claim can outlast its event's lease
		inside.Calls.Strict().(onceward.CallOption),
		onceward.Fingerprint([]byte(c.name)), onceward.Note(c.String()), inside.ProviderKeyOf(string(stable)).(onceward.CallOption),
	}
	if c.inTx {
		opts = append(opts, onceward.InTx())
	}
	return opts
}

// guarded returns a stored outcome, or errAborting. With any other error it has halted the attempt.
func guarded[T any](ctx context.Context, a *attempt, c call, fn func(context.Context) (T, error)) (T, error) {
	var zero T
	if isClosed(a.closing) {
		return zero, a.later(ErrClosed)
	}
	returned := false
	defer func() {
		if !returned { // the function may recover, and must not get further for it
			_ = a.haltInDoubt(c, fmt.Errorf("%v panicked", c))
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	var claim *onceward.Call
	var failure error
	result, err := onceward.Do(a.named(ctx, c), a.guard, a.steps, a.recordKey(c), func(ctx context.Context) (T, error) {
		if err := a.mayAct(ctx, c); err != nil {
			return zero, onceward.NotDone(err)
		}
		claim = onceward.CallFrom(ctx)
		result, err := fn(ctx)
		if err != nil && a.halted() != nil { // it may only pass on the refusal of a step inside it, after its own effect
			err = onceward.InDoubt(err)
		}
		failure = err
		return result, err
	}, a.callOptions(c)...)
	returned = true
	if claim == nil && errors.Is(err, errStillParked) {
		if err := a.write(ctx, a.header.unparked()); err != nil {
			return zero, a.later(err)
		}
		return guarded(ctx, a, c, fn)
	}
	if err := a.settle(c, claim, failure, err); err != nil {
		return zero, err
	}
	return result, nil
}

// headerLife is how long an attempt relies on the header that it has read. Abort waits this long
// after its write, so that no attempt can start a step on an older header once Abort has returned.
const headerLife = 100 * time.Millisecond

var errUnguarded = errors.New("the store is down, and a flow's steps never run unguarded")

// errStillParked ends a step's transaction before its work, since on SQLite the header could not be written beside it.
var errStillParked = errors.New("the flow is still marked as parked")

// mayAct is asked between a step's claim and its effect, and checks that this replica still holds
// the run's lease. Because the claim is written before that check, a replica that takes the run
// over afterwards finds the claim, and does not repeat the step.
func (a *attempt) mayAct(ctx context.Context, c call) error {
	claim := onceward.CallFrom(ctx)
	if inside.Unguarded(claim) {
		return errUnguarded
	}
	if now := time.Now(); now.Sub(a.read) > headerLife {
		stored, err := a.records.header(ctx, a.key)
		if err != nil {
			return err
		}
		if stored.version != a.header.version {
			return errors.New("an operator has aborted or discarded the flow")
		}
		a.read = now
	}
	rerun := c.policy == onceward.Rerun && claim.Attempt() > 1 // which is how that policy settles doubt
	switch {
	case !a.queue.Holds(ctx):
		return onceward.ErrLeaseLost
	case a.header.phase != phaseSteps && !c.isUndo && !rerun:
		return errAborting
	case a.header.cause != notParked && c.inTx:
		return errStillParked
	case a.header.cause != notParked: // or an operator could discard it in mid-step
		return a.write(ctx, a.header.unparked())
	default:
		return nil
	}
}

// settle takes what the Guard returned. claim is nil unless the work ran, and failure is the work's own error.
func (a *attempt) settle(c call, claim *onceward.Call, failure, err error) error {
	_, stored := err.(*onceward.PermanentError) //nolint:errorlint // the Guard returns a stored error bare
	if err == nil || stored {
		return a.checkRecorded(c, claim, err)
	}
	refusal, _ := err.(*onceward.RefusedError) //nolint:errorlint // and its own refusals too
	if claim != nil {
		refusal = nil // it is that of a call which the work made
	}
	switch {
	case claim == nil && errors.Is(err, errAborting):
		return errAborting
	case refusal == nil && errors.Is(err, onceward.ErrInDoubt) && !c.inTx && onceward.Classify(context.Background(), err) == onceward.StateInDoubt:
		// The Guard's error adds the record's key, which means nothing to whoever reads the reason.
		return a.haltInDoubt(c, fmt.Errorf("%v is in doubt: %w", c, cmp.Or(onceward.InDoubt(failure), err)))
	case refusal == nil:
		return a.later(fmt.Errorf("%v: %w", c, err))
	case refusal.Is(onceward.ErrInDoubt):
		return a.park(causeDoubt, doubtError{c, refusal.Cause})
	case refusal.Is(onceward.ErrResultNotKept), refusal.Is(onceward.ErrDamaged):
		return a.parkAsNotKept(c, refusal.Cause)
	default:
		return a.later(fmt.Errorf("%v: %w", c, err))
	}
}

// checkRecorded lets the function see an outcome only if later attempts will get the same.
func (a *attempt) checkRecorded(c call, claim *onceward.Call, outcome error) error {
	if claim == nil {
		return outcome
	}
	switch recorded, notKept := inside.Calls.Recorded(claim); {
	case notKept != nil:
		return a.parkAsNotKept(c, notKept)
	case !recorded:
		return a.later(fmt.Errorf("the outcome of %v is not recorded", c))
	default:
		return outcome
	}
}

func (a *attempt) parkAsNotKept(c call, why error) error {
	return a.parkAt(c, fmt.Errorf("%v has run, and its result cannot be replayed: %w; mend the code, or resolve the step with a result", c, why))
}

// haltInDoubt leaves it to the next attempt to apply a policy.
func (a *attempt) haltInDoubt(c call, err error) error {
	switch {
	case c.inTx:
		return a.park(causeCode, err)
	case c.policy == onceward.Hold:
		return a.park(causeDoubt, err)
	default:
		return a.later(err)
	}
}

// A doubtError is for a step that was found in doubt, and stays so.
type doubtError struct {
	call call
	why  error // nil if a reconcile function could not tell
}

func (e doubtError) Error() string {
	if e.why == nil {
		return fmt.Sprintf("%v is in doubt, and its reconcile function cannot tell yet", e.call)
	}
	return fmt.Sprintf("%v is in doubt: %v", e.call, e.why)
}

func (doubtError) Is(target error) bool { return target == onceward.ErrInDoubt }
