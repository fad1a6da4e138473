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
		err := s.engine.sweep(ctx)
		if err != nil && ctx.Err() == nil {
			s.config.logger().ErrorContext(ctx, "onceward: expired records could not be removed, and keep their space until they are",
				"table", s.config.table, "error", err)
		}
		if !backoff.Sleep(ctx, sweepEvery) {
			return
		}
	}
}
