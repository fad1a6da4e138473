package backoff

import (
	"errors"
	"time"
)

// A Hint is an error that tells a queue how to pace itself. It leaves the meaning of
// the error inside it alone.
type Hint struct {
	error
	// Outage counts the failure as a sign that the target is down, even if it is permanent.
	Outage bool
	// Quiet says that the failure shows nothing about the target.
	Quiet bool
	// AtOnce says that it needs no backoff either.
	AtOnce bool
	// Wait is the least time until this event's next attempt.
	Wait time.Duration
	// Note is what a journal keeps as the reason of the event, while that is pending.
	Note string
}

func (h Hint) Unwrap() error { return h.error }

// Outage marks err as the fault of the target, and not of the event.
func Outage(err error) error { return Hint{error: err, Outage: true} }

// Quiet marks err as no sign that the target is down.
func Quiet(err error) error { return Hint{error: err, Quiet: true} }

// QuietFor is [Quiet] and [NotBefore] together.
func QuietFor(wait time.Duration, err error) error { return Hint{error: err, Quiet: true, Wait: wait} }

// Noted adds a Note to the hint in err.
func Noted(err error, note string) error {
	h := HintOf(err)
	h.error, h.Note = err, note
	return h
}

// AtOnce asks that another replica take the event now.
func AtOnce(err error) error { return Hint{error: err, AtOnce: true} }

// NotBefore asks that the event which failed with err rest for at least wait.
func NotBefore(wait time.Duration, err error) error { return Hint{error: err, Wait: wait} }

// HintOf returns the hint in err, or the zero Hint.
func HintOf(err error) Hint {
	h, _ := errors.AsType[Hint](err)
	return h
}
