package flow

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/internal/inside"
)

// A caller polls the store, as the flow may be running on another replica. An attempt on this one tells it sooner.
var polls = backoff.Policy{First: 4 * time.Millisecond, Cap: 250 * time.Millisecond}

var errExpired = errors.New("the flow has ended, and its TTL passed before this call saw its outcome")

// startedPoll is the first pause of a caller whose flow has started here.
const startedPoll = time.Second

// runToEnd returns the header of a flow that has ended, or an error.
func (e *engine) runToEnd(ctx context.Context, key string, ev event) (header, error) {
	w := e.waiters.add(key, ev.run)
	defer e.waiters.remove(key, w)
	for {
		h, err := e.matchHeader(ctx, key, ev)
		if err != nil || h.ended() {
			return h, err
		}
		posted := time.Now()
		started, err := e.queue.PostAndStart(ctx, key, ev.encode())
		if err != nil {
			return h, e.unavailable(key, err)
		}
		if h, err = e.await(ctx, key, ev, w, started); err != nil || h.ended() {
			return h, err
		}
		// Either an earlier flow's event had the key, or this one was stored, and has run elsewhere and expired.
		if stall := time.Since(posted); stall >= e.soonestExpiry() {
			return h, e.unavailable(key, fmt.Errorf("its post took %v, in which the flow may have ended and expired", stall.Round(time.Millisecond)))
		}
	}
}

// soonestExpiry is the least time from a post until another replica can have ended the flow, and its TTL has passed.
func (e *engine) soonestExpiry() time.Duration {
	if e.paused && e.ttl > 0 {
		return e.ttl
	}
	return inside.SettingsOf(e.guard).Lease // it is posted as claimed
}

// await returns a header that has not ended, and no error, if the key turns out to have no flow.
//
// A flow that was parked before this call gets another attempt first, since its cause may have gone.
func (e *engine) await(ctx context.Context, key string, ev event, w *waiter, started bool) (header, error) {
	const unknown = -1
	before, pause := unknown, time.Duration(0) // the number of the last attempt before this call
	if started {
		before, pause = 0, startedPoll
	}
	var last status
	for looks := 1; ; looks++ {
		n, err := e.pause(ctx, w, pause)
		switch {
		case n.header.ended():
			return n.header, e.match(key, ev, n.header.fingerprint)
		case n.header.cause != notParked && before != unknown && n.attempt != before:
			return n.header, e.pending(key, status{header: n.header, stored: true}, nil)
		case err != nil:
			return header{}, e.pending(key, last, err)
		}
		pause = polls.Delay(looks)

		s, err := e.look(ctx, key)
		switch {
		case err != nil && before == unknown:
			return header{}, e.unavailable(key, err)
		case err != nil:
			continue
		case s.header.ended():
			return s.header, e.match(key, ev, s.header.fingerprint)
		case !s.stored && before != unknown: // to post it again would run it twice
			return header{}, &onceward.RefusedError{Name: e.name, Key: key, Reason: onceward.ErrResultNotKept, Cause: errExpired}
		case !s.stored:
			backoff.Sleep(ctx, pause) // an earlier flow's event may be on its way out
			return s.header, nil
		}
		if err := e.match(key, ev, s.event.fingerprint); err != nil {
			return header{}, err
		}
		last = s
		if before == unknown {
			before = s.entry.Attempts
		}
		switch {
		case s.entry.Running:
		case s.setAside(), s.entry.Attempts != before && s.header.cause != notParked:
			return s.header, e.pending(key, s, nil)
		case s.entry.Attempts == before:
			_ = e.queue.Hasten(ctx, key) // it is tried again at the next look
		}
	}
}

// pause returns an error when the wait is over.
func (e *engine) pause(ctx context.Context, w *waiter, d time.Duration) (n notice, err error) {
	if d == 0 {
		return n, nil
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case n = <-w.notices:
		return n, nil
	case <-timer.C:
		return n, nil
	case <-ctx.Done():
		err = ctx.Err()
	case <-e.closed:
		err = ErrClosed
	}
	select {
	case n = <-w.notices:
	default:
	}
	return n, err
}

// pending returns the ErrPending for a run that has not ended. waitOver is what cut the wait
// short, or nil if the state of the run ended it.
func (e *engine) pending(key string, s status, waitOver error) error {
	text := fmt.Sprintf("%v: %q key %q", ErrPending, e.name, key)
	reason, parked := s.reason(), s.state() == StateParked
	switch {
	case parked:
		text += " is parked: " + reason
	case reason != "":
		text += " will be tried again, after: " + reason
	default:
		text += " goes on in the background"
	}
	if waitOver != nil {
		text += fmt.Sprintf(" (%v)", waitOver)
	}
	return &pendingError{text: text, inDoubt: s.header.cause == causeDoubt, waitOver: waitOver}
}

// A pendingError wraps nothing, so that no mark in its cause can pass for the flow's outcome.
type pendingError struct {
	text     string
	inDoubt  bool
	waitOver error
}

func (e *pendingError) Error() string { return e.text }

func (e *pendingError) Is(target error) bool {
	return target == ErrPending || target == e.waitOver || (e.inDoubt && target == onceward.ErrInDoubt)
}
