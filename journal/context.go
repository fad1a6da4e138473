package journal

import (
	"context"
	"sync"
	"time"
)

// An Attempt tells process, and the failure handler, which event they have.
type Attempt struct {
	// ID is the same for every attempt.
	ID string
	// Number starts at 1. After a crash, a number can come again.
	Number int
}

type attemptKey struct{}

// AttemptFrom returns the attempt that ctx belongs to, or the zero Attempt.
func AttemptFrom(ctx context.Context) Attempt {
	a, _ := ctx.Value(attemptKey{}).(Attempt)
	return a
}

// An attemptContext ends with its parent, with the journal's life, at its
// deadline, or when released. It sets all that up only once someone asks whether
// it has ended, since that costs more than writing an event.
type attemptContext struct {
	parent, life context.Context
	attempt      Attempt
	deadline     time.Time
	watchLinks

	mu       sync.Mutex // owns the rest
	watched  context.Context
	unwatch  func()
	released bool
}

func (c *attemptContext) Deadline() (time.Time, bool) { return c.watch().Deadline() }
func (c *attemptContext) Done() <-chan struct{}       { return c.watch().Done() }
func (c *attemptContext) Err() error                  { return c.watch().Err() }

func (c *attemptContext) Value(key any) any {
	if key == (attemptKey{}) {
		return c.attempt
	}
	return c.watch().Value(key)
}

func (c *attemptContext) watch() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.watched == nil {
		ctx, unbind := bind(c.parent, c.life)
		ctx, cancel := context.WithDeadline(ctx, c.deadline)
		c.watched, c.unwatch = ctx, func() {
			cancel()
			unbind()
		}
		if c.released {
			c.unwatch()
		}
	}
	return c.watched
}

func (c *attemptContext) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.released = true
	if c.unwatch != nil {
		c.unwatch()
	}
}

// bind returns a context that also ends with life.
func bind(ctx, life context.Context) (context.Context, func()) {
	if ctx == life {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(life, func() { cancel(ErrClosed) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
