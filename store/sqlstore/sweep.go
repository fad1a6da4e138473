package sqlstore

import (
	"context"
	"time"

	"github.com/onceward/onceward/internal/backoff"
)

const sweepEvery = 10 * time.Second

// sweepUntilDone starts with a sweep, so that short-lived programs clean up too.
func (s *Store) sweepUntilDone(ctx context.Context) {
	for {
		// Expired rows are already invisible, and a broken database shows in the
		// calls' own errors, so a failed sweep just waits for the next.
		_ = s.engine.sweep(ctx)
		if !backoff.Sleep(ctx, sweepEvery) {
			return
		}
	}
}
