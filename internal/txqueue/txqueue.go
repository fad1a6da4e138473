// Package txqueue lets a call queue for a store's transaction for as long as its
// own context allows. The Guard's limit on an operation is there to notice a
// broken store, and a store whose transactions are all taken is only busy.
package txqueue

import (
	"context"
	"time"
)

// A Caller is what a store needs to know of the call that wants a transaction.
type Caller struct {
	// Context bounds the wait in the queue.
	Context context.Context
	// Timeout bounds what follows the wait. Zero sets no limit.
	Timeout time.Duration
	// Outer has the open transactions of the calls whose work is making this one.
	Outer []any
}

type key struct{}

// With returns the context for a store's SwapTx.
func With(ctx context.Context, c Caller) context.Context { return context.WithValue(ctx, key{}, c) }

// From returns the Caller of a SwapTx. Without a Guard, ctx bounds everything.
func From(ctx context.Context) Caller {
	if c, ok := ctx.Value(key{}).(Caller); ok {
		return c
	}
	return Caller{Context: ctx}
}

// Admitted returns the context for what follows the wait.
func (c Caller) Admitted() (context.Context, context.CancelFunc) {
	if c.Timeout == 0 {
		return context.WithCancel(c.Context)
	}
	return context.WithTimeout(c.Context, c.Timeout)
}
