// Package txqueue lets a call queue for a store's transaction for as long as its
// own context allows. The Guard's limit on an operation is there to notice a
// broken store, and a store whose transactions are all taken is only busy.
package txqueue

import (
	"context"
	"database/sql"
	"errors"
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
	// Isolation is the level that the call asks for. See [Isolated].
	Isolation sql.IsolationLevel
	// Unread says that the call only guesses its key to be absent. It may be a replay,
	// which must not queue, so the store gives up with [ErrMissed] rather than wait.
	Unread bool
}

// ErrMissed asks a caller that has not read its key to do so, and then to claim it again.
var ErrMissed = errors.New("the key could not be claimed at once")

type callerContext struct {
	context.Context
	caller Caller
}

type key struct{}

func (c *callerContext) Value(k any) any {
	if k == (key{}) {
		return c.caller
	}
	return c.Context.Value(k)
}

// With returns the context for a store's SwapTx.
func With(ctx context.Context, c Caller) context.Context { return &callerContext{ctx, c} }

// From returns the Caller of a SwapTx. If ctx does not come straight from a Guard, as
// when a wrapping store has added a deadline or a trace, ctx bounds everything.
func From(ctx context.Context) Caller {
	if direct, ok := ctx.(*callerContext); ok {
		return direct.caller
	}
	c, _ := ctx.Value(key{}).(Caller)
	return Caller{Context: ctx, Outer: c.Outer, Isolation: c.Isolation, Unread: c.Unread}
}

// Admitted returns the context for what follows the wait.
func (c Caller) Admitted() (context.Context, context.CancelFunc) {
	if c.Timeout == 0 {
		return context.WithCancel(c.Context)
	}
	return context.WithTimeout(c.Context, c.Timeout)
}
