// Package unanswered tells a request that was never sent from one that was sent
// and got no whole answer. Only the second can hide an effect.
package unanswered

import (
	"context"
	"sync/atomic"
)

// Key finds an *atomic.Bool in the context of a call's work.
type Key struct{}

// Note tells the call that ctx belongs to, if any, that its work sent a request
// whose outcome is unknown. A client notes this when it hands over a response
// and no error, since the work's own error will then say nothing of it.
func Note(ctx context.Context) {
	if noted, ok := ctx.Value(Key{}).(*atomic.Bool); ok {
		noted.Store(true)
	}
}

// Noted reports whether [Note] was called for the call that ctx belongs to.
func Noted(ctx context.Context) bool {
	noted, ok := ctx.Value(Key{}).(*atomic.Bool)
	return ok && noted.Load()
}
