package sqlstore

import (
	"context"

	"github.com/onceward/onceward/store/internal/sqlerr"
)

// A semaphore admits as many holders as its capacity, in order of arrival.
type semaphore chan struct{}

func (s semaphore) acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return sqlerr.Unapplied(ctx.Err())
	}
}

func (s semaphore) release() { <-s }
