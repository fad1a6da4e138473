package oncehttp

import (
	"context"
	"sync/atomic"
)

type markKey struct{}

// marks are what a handler, and any middleware of ours around it, tell one layer
// of the middleware. They are also the handler's context, in which they are found.
type marks struct {
	context.Context
	outer *marks // of the next layer out, or nil
	mark  atomic.Int32
	// unstored is the status of an inner layer's answer that invites a retry. It
	// counts only if this layer's handler passes that answer on as its own.
	unstored atomic.Int32
}

const (
	markedNotDone int32 = iota + 1
	markedInDoubt
)

func (m *marks) Value(key any) any {
	if key == (markKey{}) {
		return m
	}
	return m.Context.Value(key)
}

// String keeps a handler that prints its context from reading the marks, as the standard contexts do.
func (*marks) String() string { return "oncehttp.Middleware" }

func marksFrom(ctx context.Context) *marks {
	m, _ := ctx.Value(markKey{}).(*marks)
	return m
}

// MarkNotDone says that the request with this context had no effect, whatever
// its status. The response is sent and not stored, and a retry runs again.
// It reaches each outer layer of the middleware that passes this answer on, and
// outside a guarded request it does nothing.
func MarkNotDone(ctx context.Context) {
	// An outer handler that gives an answer of its own may have acted, so releaseKey tells the outer layers.
	if m := marksFrom(ctx); m != nil {
		m.mark.CompareAndSwap(0, markedNotDone)
	}
}

// MarkInDoubt says that nobody knows whether the request with this context took
// effect, as when a payment provider timed out. The response is sent and not
// stored, and the key is in doubt. It overrides [MarkNotDone], and reaches every layer.
func MarkInDoubt(ctx context.Context) {
	for m := marksFrom(ctx); m != nil; m = m.outer {
		m.mark.Store(markedInDoubt)
	}
}

// markUnstored keeps outer layers from storing an answer that invites a retry.
func markUnstored(ctx context.Context, status int) {
	for m := marksFrom(ctx); m != nil; m = m.outer {
		m.unstored.Store(int32(status)) //nolint:gosec // a status has three digits
	}
}
