package onceward

import (
	"context"
	"sync/atomic"
	"time"
)

// lazyCancel is context.WithCancelCause, put off until somebody asks for the Done
// channel or there is a cause to keep. Short work often needs neither, and is
// spared joining and leaving its parent, under a lock that its siblings share.
type lazyCancel struct {
	parent  context.Context
	started atomic.Pointer[cancelable]
}

type cancelable struct {
	context.Context
	cancel context.CancelCauseFunc
}

// endedUnseen stands for every lazyCancel that was cancelled, with no cause, before it started.
var endedUnseen = &cancelable{endedContext, func(error) {}}

func (c *lazyCancel) Deadline() (time.Time, bool) { return c.parent.Deadline() }
func (c *lazyCancel) Done() <-chan struct{}       { return c.start().Done() }

func (c *lazyCancel) Err() error {
	if c.started.Load() == nil && c.parent.Err() == nil {
		return nil
	}
	return c.start().Err() // which no later cancellation can change
}

// Value also serves package context, which finds a cause and links a child through it.
func (c *lazyCancel) Value(key any) any {
	switch started := c.started.Load(); started {
	case nil:
	case endedUnseen:
		if v := started.Value(key); v != nil {
			return v
		}
	default:
		return started.Value(key)
	}
	return c.parent.Value(key)
}

func (c *lazyCancel) cancel(cause error) {
	if cause == nil && c.parent.Err() == nil && c.started.CompareAndSwap(nil, endedUnseen) {
		return
	}
	c.start().cancel(cause)
}

func (c *lazyCancel) start() *cancelable {
	if started := c.started.Load(); started != nil {
		return started
	}
	ctx, cancel := context.WithCancelCause(c.parent)
	if !c.started.CompareAndSwap(nil, &cancelable{ctx, cancel}) {
		cancel(nil)
	}
	return c.started.Load()
}
