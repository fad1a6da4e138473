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
		_ = s.sweep(ctx)
		if !backoff.Sleep(ctx, sweepEvery) {
			return
		}
	}
}

// sweep deletes the expired rows and gives their space back. Each small step
// queues with the calls' writes, so a call waits for one step at most.
func (s *Store) sweep(ctx context.Context) error {
	for swept := false; ; swept = true {
		var more bool
		began := time.Now()
		err := s.write(ctx, func(ctx context.Context, q querier) (err error) {
			more, err = changes(ctx, q, s.sql.sweep)
			return err
		})
		if err == nil && !more {
			err = s.write(ctx, func(ctx context.Context, q querier) (err error) {
				more, err = yieldsRows(ctx, q, s.sql.shrink)
				return err
			})
		}
		switch {
		case err != nil:
			return err
		case more:
			// Other processes need a chance at the write lock.
			backoff.Sleep(ctx, min(time.Since(began), turnBreak))
		case swept:
			_, err = yieldsRows(ctx, s.db, s.sql.settle)
			return err
		default:
			return nil
		}
	}
}

// yieldsRows runs a query to its end, and reports whether it had a row.
func yieldsRows(ctx context.Context, q querier, query string) (bool, error) {
	rows, err := q.QueryContext(ctx, query)
	if err != nil {
		return false, err
	}
	defer func() { _ = rows.Close() }()
	found := false
	for rows.Next() {
		found = true
	}
	return found, rows.Err()
}
