package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
)

var errNoSeat = errors.New("a transaction nested in another found none free, and would wait for its own caller; " +
	"write through the outer transaction or, on a server, raise SetMaxOpenConns")

// seats limits users' transactions, so that leases can still be renewed through
// the same pool. Each open transaction holds a place in one of its semaphores.
type seats struct {
	common semaphore
	// spare is for nested transactions, whose callers may hold every common seat.
	// It is nil if the pool is too small for one.
	spare semaphore
}

func newSeats(db *sql.DB, dialect Dialect) seats {
	if dialect.exclusive { // so that a renewal waits for one transaction at most
		return seats{common: make(semaphore, 1)}
	}
	pool := cmp.Or(db.Stats().MaxOpenConnections, math.MaxInt32)
	s := seats{common: make(semaphore, max(pool-batchesAtOnce, 1))}
	if pool > batchesAtOnce {
		s.spare = make(semaphore, 1)
	}
	return s
}

// take waits for a seat, which its holder must release. outer has the seats of the
// transactions that cannot end before this one. A nested call waits only if the spare
// seat is sure to come free, which it is because the spare's holder never waits.
func (s seats) take(ctx context.Context, outer []semaphore) (semaphore, error) {
	select {
	case s.common <- struct{}{}:
		return s.common, nil
	default:
	}
	var spare semaphore
	if len(outer) > 0 {
		if s.spare == nil || slices.Contains(outer, s.spare) {
			return nil, errNoSeat
		}
		spare = s.spare
	}
	select {
	case s.common <- struct{}{}:
		return s.common, nil
	case spare <- struct{}{}:
		return spare, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("queued behind %d open transactions: %w", cap(s.common), ctx.Err())
	}
}

// seatsOf returns the seats of those transactions that are this store's.
func (s *Store) seatsOf(transactions []any) (held []semaphore) {
	for _, tx := range transactions {
		if t, ok := tx.(*transaction); ok && t.store == s {
			held = append(held, t.seat)
		}
	}
	return held
}
