package flow

import (
	"context"
	"errors"
	"strings"
)

// A halt ends an attempt, whatever its function does next.
type halt struct {
	cause cause  // notParked, if the flow only has to be tried again
	stuck string // see header
	err   error
}

// stopAt halts the attempt unless it has halted already, and returns the error that did it.
func (a *attempt) stopAt(h halt) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.halt == nil {
		a.halt = &h
	}
	return a.halt.err
}

func (a *attempt) park(cause cause, err error) error { return a.stopAt(halt{cause: cause, err: err}) }

func (a *attempt) parkAt(c call, err error) error {
	return a.stopAt(halt{cause: causeRecord, stuck: a.recordKey(c), err: err})
}

func (a *attempt) later(err error) error { return a.stopAt(halt{err: err}) }

func (a *attempt) resume() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.halt = nil
}

func (a *attempt) halted() *halt {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.halt
}

// maxReason bounds the text that is kept of why a flow is parked.
const maxReason = 1024

// noteHalt makes the header say whether the flow is parked, and returns the halt's error.
func (a *attempt) noteHalt(ctx context.Context) error {
	h, next := a.halted(), a.header
	next.cause, next.reason, next.stuck = h.cause, "", h.stuck
	if h.cause != notParked {
		text := h.err.Error()
		next.reason = strings.ToValidUTF8(text[:min(len(text), maxReason)], "")
	}
	if next.cause == a.header.cause && next.reason == a.header.reason {
		return h.err
	}
	if err := a.write(ctx, next); err != nil {
		a.header.cause = notParked // nothing sure can be told to those who wait
		return errors.Join(h.err, err)
	}
	if h.cause != notParked {
		a.guard.Logger().WarnContext(ctx, "flow: parked", "flow", a.name, "key", a.key, "reason", next.reason)
	}
	return h.err
}
