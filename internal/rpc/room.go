package rpc

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// roomTimeout is how long a call that has not run waits for room.
	roomTimeout = 30 * time.Second
	// allowance is what a step may take without being counted, so that small calls never wait.
	allowance = 128 << 10

	// How many copies of its bytes a step makes.
	copiesToIdentify = 3 // a field, the message around it, and the whole
	copiesToStore    = 5 // the wire form, the result, the record, and two in a cipher or a driver
)

// A room bounds the bytes that steps copy at once. A step depends on neither client
// nor handler, so every wait ends.
type room struct {
	size int64
	free *semaphore.Weighted
}

func newRoom(size int64) room { return room{max(size, 1), semaphore.NewWeighted(max(size, 1))} }

// enter waits for room, with no limit if patience is zero. A step that needs more
// than there is gets all of it, and so runs alone.
func (r room) enter(ctx context.Context, bytes int, patience time.Duration) (leave func(), err error) {
	if bytes <= allowance {
		return func() {}, nil
	}
	if patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	n := min(int64(bytes), r.size)
	if err := r.free.Acquire(ctx, n); err != nil {
		return nil, err
	}
	return func() { r.free.Release(n) }, nil
}
