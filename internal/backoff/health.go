package backoff

import "time"

// A target counts as down after so many failures, or timeouts, with no success between them.
const (
	downAfterFailures = 8
	downAfterTimeouts = 3
)

// Health tells whether the target of a queue's attempts is down. It then gets an attempt
// about once a second. These may overlap, or one that hangs would hide the target's return.
// The zero Health is up, and a success sets it to that.
type Health struct{ failures, timeouts int }

// Down reports whether attempts should slow to a trickle.
func (h *Health) Down() bool { return h.failures >= downAfterFailures || h.Hanging() }

// Hanging reports whether the target keeps timing out.
func (h *Health) Hanging() bool { return h.timeouts >= downAfterTimeouts }

// Failed counts a failure, and reports whether the target has just gone down.
func (h *Health) Failed(timedOut bool) (wentDown bool) {
	wasDown := h.Down()
	h.failures++
	if timedOut {
		h.timeouts++
	} else {
		h.timeouts = 0
	}
	return h.Down() && !wasDown
}

// Pause returns the time between two attempts while the target is down, for a queue
// whose retries follow the given policy.
func (h *Health) Pause(retries Policy) time.Duration {
	return Policy{First: 20 * time.Millisecond, Cap: min(retries.Cap, time.Second)}.Delay(h.failures - downAfterFailures)
}
