package onceward

import (
	"context"
	"errors"

	"github.com/onceward/onceward/internal/unanswered"
)

// NotDone marks err as certain: the action did not happen and never will, so
// its key is released. It is needed for errors that would otherwise mean doubt:
// timeouts, cancellations, and any error after the work's context has ended.
// NotDone(nil) is nil.
func NotDone(err error) error {
	if err == nil {
		return nil
	}
	return notDoneError{err}
}

// InDoubt marks err as one that may hide an effect, such as a connection lost
// after the request was sent. The key stays in doubt, and the returned error
// matches [ErrInDoubt]. InDoubt(nil) is nil.
func InDoubt(err error) error {
	if err == nil {
		return nil
	}
	return inDoubtError{err}
}

// Classify returns the state that work leaves its key in by returning err under
// the context ctx: [StateDone] for nil or a permanent error, [StateInDoubt] for
// one that may hide an effect, and otherwise [StateAbsent].
func Classify(ctx context.Context, err error) State {
	if err == nil {
		return StateDone
	}
	switch certainty, permanent := judge(err); {
	case certainty == maybeEffect, certainty == unmarked && (ctx.Err() != nil || unanswered.Noted(ctx)):
		return StateInDoubt
	case permanent:
		return StateDone
	default:
		return StateAbsent
	}
}

// IsPermanent reports whether err is marked [Permanent], with no [NotDone] or
// [InDoubt] around that mark. The Journal, consumers and adapters ask it whether
// to give up, and [Classify] whether the work may have had an effect.
func IsPermanent(err error) bool {
	if err == nil {
		return false
	}
	_, permanent := judge(err)
	return permanent
}

type notDoneError struct{ error }

func (e notDoneError) Unwrap() error { return e.error }

type inDoubtError struct{ error }

func (e inDoubtError) Unwrap() error      { return e.error }
func (inDoubtError) Is(target error) bool { return target == ErrInDoubt }

// certainty is what an error says about the effect of the work that failed.
// Of several joined errors, the highest counts.
type certainty int

const (
	noEffect    certainty = iota // marked NotDone
	unmarked                     // no effect, unless the work's context had ended
	maybeEffect                  // marked InDoubt, or a timeout or cancellation
)

// judge reads an error from the outside in, so the outermost mark wins.
//
//nolint:errorlint // errors.As cannot tell which of two marks is the outer one
func judge(err error) (c certainty, permanent bool) {
	switch e := err.(type) {
	case notDoneError:
		return noEffect, false
	case inDoubtError:
		return maybeEffect, false
	case *RefusedError:
		return unmarked, false // a nested call that never ran, even if its store timed out
	case *PermanentError:
		c, _ = judge(e.cause)
		return c, true
	case interface{ Timeout() bool }:
		if e.Timeout() {
			return maybeEffect, false
		}
	}
	switch e := err.(type) {
	case interface{ Unwrap() error }:
		if inner := e.Unwrap(); inner != nil {
			return judge(inner)
		}
	case interface{ Unwrap() []error }:
		return judgeJoined(e.Unwrap())
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return maybeEffect, false
	}
	return unmarked, false
}

func judgeJoined(errs []error) (c certainty, permanent bool) {
	if len(errs) == 0 {
		return unmarked, false
	}
	for _, err := range errs {
		ci, pi := judge(err)
		c, permanent = max(c, ci), permanent || pi
	}
	return c, permanent
}
