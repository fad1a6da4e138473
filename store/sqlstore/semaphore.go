package sqlstore

import "context"

// A semaphore admits as many holders as its capacity, in order of arrival.
type semaphore chan struct{}

func (s semaphore) acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return unapplied{ctx.Err()}
	}
}

func (s semaphore) release() { <-s }
