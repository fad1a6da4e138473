package consumer

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"time"

	"github.com/onceward/onceward"
)

// Deliver is [Consumer.Handle] for a broker's adapter. If ack is false, the
// message must come back after the delay, which grows with attempt (1 at first).
//
// Failures are logged, and a panic counts as a permanent one. When ctx ends, the
// handler has the time of [Grace] to finish before its own context does.
func (c *Consumer[M]) Deliver(ctx context.Context, msg M, attempt int) (ack bool, delay time.Duration) {
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		select {
		case <-time.After(c.grace):
			cancel()
		case <-work.Done():
		}
	})()

	cause := c.recovering(work, func() error { return c.once(work, msg) })
	err := c.recovering(work, func() error { return c.bury(work, msg, cause) })
	switch {
	case err == nil:
		return true, 0
	case isPermanent(err):
		c.Logger().ErrorContext(work, "consumer: a message failed for good, and stays with the broker until it can be dead-lettered", "error", err)
		return false, c.backoff.Delay(math.MaxInt32)
	case !errors.Is(err, onceward.ErrInProgress):
		c.Logger().WarnContext(work, "consumer: a message failed, and will come back", "key", c.id(msg), "attempt", attempt, "error", err)
	}
	return false, c.backoff.Delay(max(attempt, 1))
}

func (c *Consumer[M]) recovering(ctx context.Context, fn func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = onceward.Permanent(fmt.Errorf("panic: %v", p))
			c.Logger().ErrorContext(ctx, "consumer: a function panicked", "error", err, "stack", string(debug.Stack()))
		}
	}()
	return fn()
}
