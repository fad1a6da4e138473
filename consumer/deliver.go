package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"sync"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/inside"
)

// A Result tells a broker's adapter what to do with a message.
type Result struct {
	// Ack says to acknowledge the message. Otherwise it must be tried again after Delay.
	Ack   bool
	Delay time.Duration
	// Waiting says that the message is not at fault: the store is down, a copy is
	// running, its id is in doubt, or its flow is pending. Such a try must not count towards a broker's limit.
	Waiting bool
}

// Deliver is [Consumer.Try] without [Result.Waiting], for a broker that does not limit deliveries.
func (c *Consumer[M]) Deliver(ctx context.Context, msg M, attempt int) (ack bool, delay time.Duration) {
	r := c.Try(ctx, msg, attempt)
	return r.Ack, r.Delay
}

// Try is [Consumer.Handle] for a broker's adapter. The result's delay grows with
// attempt, which is 1 at first.
//
// Failures are logged, and a panic counts as a permanent one. When ctx ends, the
// handler has the time of [Grace] to finish before its own context does.
func (c *Consumer[M]) Try(ctx context.Context, msg M, attempt int) Result {
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		select {
		case <-time.After(c.grace):
			cancel()
		case <-work.Done():
		}
	})()

	var id string
	err := c.contain(work, func() error {
		id = c.id(msg)
		return c.once(work, id, msg)
	})
	if onceward.IsPermanent(err) {
		cause := err
		err = c.contain(work, func() error { return c.bury(work, msg, cause) })
	}
	switch {
	case err == nil:
		return Result{Ack: true}
	case onceward.IsPermanent(err):
		c.Logger().ErrorContext(work, "consumer: a message failed for good, and stays with the broker until it can be dead-lettered", "error", err)
		return Result{Delay: c.backoff.Delay(math.MaxInt32)}
	case !errors.Is(err, onceward.ErrInProgress):
		c.Logger().WarnContext(work, "consumer: a message failed, and will come back", "key", id, "attempt", attempt, "error", err)
	}
	return Result{Delay: c.backoff.Delay(max(attempt, 1)), Waiting: waiting(err)}
}

// waiting also counts the refusal of a call that the handler made, which waits for the same things.
// A failed commit does not count: the handler's own writes can cause it, every time.
func waiting(err error) bool {
	if refusal, ok := errors.AsType[*onceward.RefusedError](err); ok {
		return !errors.Is(refusal, onceward.ErrMismatch) && !errors.Is(refusal, onceward.ErrResultNotKept)
	}
	return errors.Is(err, onceward.ErrLeaseLost) || errors.Is(err, inside.ErrPending)
}

// contain runs the user's code, and makes a permanent error of a panic. It uses a
// goroutine of its own, since nothing else keeps runtime.Goexit from the adapter's.
func (c *Consumer[M]) contain(ctx context.Context, fn func() error) (err error) {
	var running sync.WaitGroup
	running.Go(func() {
		returned := false
		defer func() {
			if !returned {
				err = onceward.Permanent(fmt.Errorf("panic: %v", cmp.Or(recover(), any("runtime.Goexit was called"))))
				c.Logger().ErrorContext(ctx, "consumer: a function panicked", "error", err, "stack", string(debug.Stack()))
			}
		}()
		err = fn()
		_, _ = onceward.IsPermanent(err), waiting(err) // an error's methods are the user's code too, and panic on a nil pointer
		returned = true
	})
	running.Wait()
	return err
}
