package onceward

import (
	"context"
	"slices"
	"time"
)

// Around adds a hook that is called as each call begins, before the store is asked, unless the
// call's arguments are bad or its context has ended. It is for a span, or for values that the
// work should have: the store, the work and the observers get the context that it returns. One
// that is not derived from ctx, or that drops its cancellation, is logged and not used. Its
// function, unless that is nil, is called once, with the [Event] that ends the call.
//
// The first hook that is added is the outermost. Hooks run concurrently and on the caller's
// path, so they must be quick. A panic in one is logged, and the call goes on.
func Around(hook func(ctx context.Context, name, key string) (context.Context, func(Event))) Option {
	return guardOption(func(g *Guard) { g.hooks = append(g.hooks, hook) })
}

type hook = func(ctx context.Context, name, key string) (context.Context, func(Event))

// hookedKey marks the context that a call gives to its hooks.
type hookedKey struct{}

// enterHooks returns the context for the rest of the call. One that a hook has cut loose would
// hide the flow around the work, and let the work run on after an outer call has lost its lease.
func (c *Call) enterHooks(ctx context.Context) context.Context {
	if len(c.guard.hooks) == 0 {
		return ctx
	}
	ctx = context.WithValue(ctx, hookedKey{}, c)
	for _, enter := range c.guard.hooks {
		c.guard.contain(ctx, "a hook", func() {
			inner, leave := enter(ctx, c.name, c.key)
			if leave != nil {
				c.leaveHooks = append(c.leaveHooks, leave)
			}
			switch {
			case inner == nil:
			case inner.Value(hookedKey{}) != c, inner.Done() == nil && ctx.Done() != nil:
				c.guard.Logger().ErrorContext(ctx, "onceward: a hook's context is not used, because it lacks the values or the cancellation of the call's", "name", c.name)
			default:
				ctx = inner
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
