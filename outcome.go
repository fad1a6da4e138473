package onceward

import (
	"context"
	"errors"

	"github.com/onceward/onceward/internal/unanswered"
)

// NotDone marks err as certain: the action did not happen and never will, so
// its key is released. It is needed for errors that would otherwise mean doubt:
// timeouts, cancellations, dropped connections, and any error after the work's
// context has ended.
// NotDone(nil) is nil.
func NotDone(err error) error {
	if err == nil {
		return nil
	}
	return notDoneError{err}
}

// InDoubt marks err as one that may hide an effect, such as a gateway's 502
// in place of the provider's answer. The key stays in doubt, and the returned error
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
//
// An error may hide an effect if it is marked [InDoubt], is a timeout or a
// cancellation, comes after ctx has ended, or shows that a request was sent and
// its answer never came whole. A refused connection, a failed look-up and a bad
// certificate show that nothing was sent.
func Classify(ctx context.Context, err error) State {
	if err == nil {
		return StateDone
	}
	certainty, permanent := judge(err)
	if certainty == unmarked && unanswered.Noted(ctx) {
		certainty = cutShort
	}
	if call := CallFrom(ctx); call != nil && call.guard.plainNetworkErrors && (certainty == cutShort || certainty == noAnswer) {
		certainty = unmarked
	}
	switch {
	case certainty >= noAnswer, certainty > noEffect && ctx.Err() != nil:
		return StateInDoubt
	case permanent:
		return StateDone
	case certainty == cutShort:
		return StateInDoubt
	default:
		return StateAbsent
	}
}

// IsPermanent reports whether err is marked [Permanent], with no [NotDone] or
// [InDoubt] around that mark. The Journal, consumers and adapters ask it whether
// to give up, and [Classify] whether the work may have had an effect.
func IsPermanent(err error) bool {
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
	cutShort                     // perhaps a dropped connection, unless the work calls it permanent
	noAnswer                     // a request was sent, and no whole answer came
	maybeEffect                  // marked InDoubt, or a timeout or cancellation
)

// judge reads an error from the outside in, so the outermost mark wins.
//
//nolint:errorlint // errors.As cannot tell which of two marks is the outer one
func judge(err error) (c certainty, permanent bool) {
	switch e := err.(type) {
	case nil:
		return unmarked, false
	case notDoneError:
		return noEffect, false
	case inDoubtError:
		return maybeEffect, false
	case *RefusedError:
		return unmarked, false // a nested call that never ran, even if its store timed out
	case *PermanentError:
		c, _ = judge(e.cause)
		return c, true
	case interface{ Unwrap() []error }:
		c, permanent = judgeJoined(e.Unwrap())
	case interface{ Unwrap() error }:
		c, permanent = judge(e.Unwrap())
	default:
		c = unmarked
		if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
			c = maybeEffect
		}
	}
	return judgeLink(err, c), permanent
}

// judgeLink adds what err itself shows to the certainty of the errors that it wraps.
func judgeLink(err error, inner certainty) certainty {
	if _, marked := errors.AsType[inDoubtError](err); inner == noEffect || (marked && inner == maybeEffect) {
		return inner // a mark beneath knows better than the client that wrapped it
	}
	evidence := unanswered.Read(err)
	timeout, _ := err.(interface{ Timeout() bool })
	switch {
	case evidence == unanswered.Unsent:
		return unmarked
	case timeout != nil && timeout.Timeout():
		return maybeEffect
	case evidence == unanswered.Sent:
		return max(inner, noAnswer)
	case evidence == unanswered.CutShort:
		return cutShort
	default:
		return inner
	}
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
