package sqlstore

import (
	"context"
	"fmt"
	"time"

	"github.com/onceward/onceward/internal/backoff"
)

// sweepSizes are how many rows or pages a step of a sweep takes on. A step needs
// room in the log, so each that finds the disk full is followed by a smaller one.
var sweepSizes = [...]int{256, 16, 1}

// sweep deletes the expired rows and gives their space back. Each small step
// queues with the calls' writes, so a call waits for one step at most.
func (e *sqliteEngine) sweep(ctx context.Context) error {
	for failures := 0; ; {
		began := time.Now()
		more, err := e.sweepOnce(ctx, sweepSizes[failures])
		switch {
		case isFull(err) && failures+1 < len(sweepSizes):
			failures++
		case err != nil:
			return err
		case more:
			failures = 0
			// Other processes need a chance at the write lock.
			backoff.Sleep(ctx, min(time.Since(began), turnBreak))
		default:
			// This shrinks the file. It also leaves the log's room free for a later
			// sweep, should another program fill the disk.
			_, err = e.checkpoint(ctx)
			return err
		}
	}
}

// sweepOnce deletes rows or frees pages, and reports whether it found any.
func (e *sqliteEngine) sweepOnce(ctx context.Context, size int) (bool, error) {
	var found bool
	deleteRows := func(ctx context.Context, q querier) (err error) {
		found, err = changes(ctx, q, e.sql.sweep, size)
		return err
	}
	freePages := func(ctx context.Context, q querier) (err error) {
		found, err = yieldsRows(ctx, q, fmt.Sprintf("PRAGMA incremental_vacuum(%d)", size))
		return err
	}
	// To free pages last moves the fewest, and to free them first ends a shortage soonest.
	first, second := write{run: deleteRows}, write{run: freePages}
	if !e.ample(demand{int64(size) * rowOverhead, spareForNewKeys}) {
		first, second, size = second, first, min(size, sweepSizes[1])
	}
	err := e.write(ctx, first)
	if err == nil && !found {
		err = e.write(ctx, second)
	}
	if err != nil {
		return false, err // the write may still be running, and own found
	}
	return found, nil
}
