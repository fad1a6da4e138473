package oncehttp

import (
	"context"
	"sync/atomic"
)

type markKey struct{}

const (
	markedNotDone int32 = iota + 1
	markedInDoubt
)

// MarkNotDone says that the request with this context had no effect, whatever
// its status. The response is sent and not stored, and a retry runs again.
// Outside a guarded request it does nothing.
func MarkNotDone(ctx context.Context) {
	if mark, ok := ctx.Value(markKey{}).(*atomic.Int32); ok {
		mark.CompareAndSwap(0, markedNotDone)
	}
}

// MarkInDoubt says that nobody knows whether the request with this context took
// effect, as when a payment provider timed out. The response is sent and not
// stored, and the key is in doubt. It overrides [MarkNotDone], and outside a
// guarded request it does nothing.
func MarkInDoubt(ctx context.Context) {
	if mark, ok := ctx.Value(markKey{}).(*atomic.Int32); ok {
		mark.Store(markedInDoubt)
	}
}
