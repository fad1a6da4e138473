package onceward

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A Policy says what a call does when it finds its key in doubt.
type Policy struct {
	rerun     bool
	reconcile *reconciler // a pointer, so that policies can be compared
}

type reconciler func(context.Context, Entry) (Verdict, error)

var (
	// Hold refuses the call with [ErrInDoubt] until the key is resolved.
	Hold = Policy{}
	// Rerun runs the work again, so it may happen twice.
	Rerun = Policy{rerun: true}
)

// Reconcile takes the claim and asks fn what became of the earlier attempt. On
// [Happened] the result is stored and returned, and on [DidNotHappen] the work
// runs. An error, or the zero Verdict, leaves the key in doubt.
//
// A verdict goes into the audit trail first. If the store fails then, the call
// gets [ErrUnavailable], and the key stays in doubt.
func Reconcile(fn func(ctx context.Context, doubted Entry) (Verdict, error)) Policy {
	if fn == nil {
		return Hold
	}
	return Policy{reconcile: (*reconciler)(&fn)}
}

// A Verdict says what became of a call in doubt. The zero Verdict is "still
// unknown".
type Verdict struct {
	known, happened bool
	result          any
}

// Happened is the verdict that the action took place, with the result that
// replays get. It is encoded like the work's own, unless it is [Encoded] or an
// error marked [Permanent].
func Happened(result any) Verdict { return Verdict{known: true, happened: true, result: result} }

// DidNotHappen is the verdict that the action did not take place, and may run
// again. That is true only once the old owner has stopped, and whatever it sent
// can no longer arrive: a paused process may wake up and finish.
func DidNotHappen() Verdict { return Verdict{known: true} }

// Encoded is a result for [Happened] that is stored as it is.
type Encoded []byte

// outcome returns the end of a call that happened.
func (v Verdict) outcome(encode func(any) ([]byte, error)) (envelope, error) {
	if err, ok := v.result.(error); ok {
		if _, ok := errors.AsType[*PermanentError](err); !ok {
			return envelope{}, fmt.Errorf("the verdict's result is an error that is not marked Permanent: %w", err)
		}
		return envelope{kind: kindFailure, failure: freeze(err)}, nil
	}
	data, ok := v.result.(Encoded)
	if !ok {
		var err error
		if data, err = encode(v.result); err != nil {
			return envelope{}, fmt.Errorf("the verdict's result cannot be stored: %w", err)
		}
	}
	if err := checkSize(data); err != nil {
		return envelope{}, err
	}
	return envelope{kind: kindResult, result: data}, nil
}

// reconcile asks the policy's function about the doubt that c has taken over.
// Unless the verdict lets the work run, the claim is ended.
func (c *Call) reconcile(doubted Entry, encode func(any) ([]byte, error)) error {
	answered := false
	defer func() {
		if !answered { // the function panicked
			const reason = "the reconcile function panicked"
			_ = c.end(envelope{kind: kindDoubt, reason: reason, expires: c.doubtExpires}, KindInDoubt, errors.New(reason))
		}
	}()
	verdict, err := Verdict{}, doubted.Err
	if err == nil {
		verdict, err = (*c.settings.policy.reconcile)(c.Context(), doubted)
	}
	var end envelope
	if err == nil && verdict.happened {
		end, err = verdict.outcome(encode)
	}
	answered = true

	if err != nil || !verdict.known {
		refusal := c.refuse(ErrInDoubt, doubted.Age, err)
		_ = c.end(c.undo(), KindRefused, refusal)
		return refusal
	}
	return c.traceVerdict(doubted, verdict, func() error {
		c.guard.emit(c.Context(), c.start, c.event(KindResolved, c.attempt, nil))
		if !verdict.happened {
			return c.startAfresh()
		}
		err := c.end(end, KindReplayed, nil)
		c.replay(&end, doubted.Age)
		return err
	})
}

// startAfresh stores that the key's age counts from now. A reconcile function goes by that age
// to know that a request can no longer arrive, and the work is about to send another.
func (c *Call) startAfresh() error {
	c.earlierDoubt, c.cleared = "", true
	if c.tx != nil {
		return nil
	}
	c.stopRenewing()
	c.origin, c.memo = time.Now(), c.ownMemo()
	err := c.renew(c.Context())
	c.startRenewing()
	if err == nil {
		return nil
	}
	refusal := c.refuse(ErrUnavailable, 0, err)
	_ = c.end(c.undo(), KindRefused, refusal)
	return refusal
}
