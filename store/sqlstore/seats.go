package sqlstore

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/onceward/onceward/internal/txqueue"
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
// transactions that cannot end before this one. A nested call waits only for the
// caller's Timeout, since the holders of all seats may be waiting for its caller's rows.
func (s seats) take(caller txqueue.Caller, outer []semaphore) (semaphore, error) {
	select {
	case s.common <- struct{}{}:
		return s.common, nil
	default:
	}
	var spare semaphore
	var overdue <-chan time.Time
	if len(outer) > 0 {
		if s.spare == nil || slices.Contains(outer, s.spare) {
			return nil, errNoSeat
		}
		spare = s.spare
		if caller.Timeout > 0 {
			overdue = time.After(caller.Timeout)
		}
	}
	select {
	case s.common <- struct{}{}:
		return s.common, nil
	case spare <- struct{}{}:
		return spare, nil
	case <-overdue:
		return nil, errNoSeat
	case <-caller.Context.Done():
		return nil, fmt.Errorf("queued behind %d open transactions: %w", cap(s.common), caller.Context.Err())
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
