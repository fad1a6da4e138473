package sqlstore

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/onceward/onceward/internal/backoff"
)

const sweepEvery = 10 * time.Second

// sweepUntilDone starts with a sweep, so that short-lived programs clean up too.
func (s *Store) sweepUntilDone(ctx context.Context, c config) {
	for {
		err := s.engine.sweep(ctx)
		if err != nil && ctx.Err() == nil {
			cmp.Or(c.log, slog.Default()).ErrorContext(ctx, "onceward: expired records could not be removed, and keep their space until they are",
				"table", c.table, "error", err)
		}
		if !backoff.Sleep(ctx, sweepEvery) {
			return
		}
	}
}
