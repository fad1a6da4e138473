package onceward

import (
	"context"
	"slices"
	"time"
)

// Around adds a hook that is called as each call begins, before the store is asked, unless the
// call's arguments are bad or its context has ended. It is for a span, or for values that the
// work should have: the store, the work and the observers get the context that it returns, which
// must be derived from ctx. Its function, unless that is nil, is called once, with the [Event]
// that ends the call.
//
// The first hook that is added is the outermost. Hooks run concurrently and on the caller's
// path, so they must be quick. A panic in one is logged, and the call goes on.
func Around(hook func(ctx context.Context, name, key string) (context.Context, func(Event))) Option {
	return guardOption(func(g *Guard) { g.hooks = append(g.hooks, hook) })
}

type hook = func(ctx context.Context, name, key string) (context.Context, func(Event))

// enterHooks returns the context for the rest of the call.
func (c *Call) enterHooks(ctx context.Context) context.Context {
	for _, enter := range c.guard.hooks {
		c.guard.contain(ctx, "a hook", func() {
			inner, leave := enter(ctx, c.name, c.key)
			if inner != nil {
				ctx = inner
			}
			if leave != nil {
				c.leaveHooks = append(c.leaveHooks, leave)
			}
		})
	}
	return ctx
}

// emitLast reports the event that ends the call, to the observers and then to the hooks.
func (c *Call) emitLast(ctx context.Context, e Event) {
	c.guard.emit(ctx, c.start, e)
	for _, leave := range slices.Backward(c.leaveHooks) {
		e.Duration = time.Since(c.start)
		c.guard.contain(ctx, "a hook", func() { leave(e) })
	}
}
