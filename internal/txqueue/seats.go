package txqueue

import (
	"errors"
	"fmt"
	"time"
)

// ErrNoSeat refuses a nested transaction.
var ErrNoSeat = errors.New("a transaction nested in another found none free, and would wait for its own caller; " +
	"write through the outer transaction or, on a server, raise the pool's limit (SetMaxOpenConns, or MaxConns in pgx)")

// reserved is how many of a pool's connections are left for a store's shared writes.
const reserved = 2

// Seats limits users' transactions, so that leases can still be renewed through
// the same pool. Each open transaction holds a [Seat].
type Seats struct {
	common Seat
	// spare is for nested transactions, whose callers may hold every common seat.
	// It is nil if the pool is too small for one.
	spare Seat
}

// A Seat is a place in one of the semaphores of [Seats].
type Seat chan struct{}

// Release frees the seat.
func (s Seat) Release() { <-s }

// Seated is a transaction that holds a seat.
type Seated interface{ Seat() Seat }

// NewSeats returns the seats for a pool with this limit on its connections.
func NewSeats(pool int) Seats {
	s := Seats{common: make(Seat, max(pool-reserved, 1))}
	if pool > reserved {
		s.spare = make(Seat, 1)
	}
	return s
}

// Take waits for a seat, which its holder must release. A nested call waits only for the
// caller's Timeout, since the holders of all seats may be waiting for its caller's rows.
func (s Seats) Take(caller Caller) (Seat, error) {
	select {
	case s.common <- struct{}{}:
		return s.common, nil
	default:
	}
	if caller.Unread {
		return nil, ErrMissed
	}
	var spare Seat
	var overdue <-chan time.Time
	if inSpare := caller.holds(s.spare); inSpare || caller.holds(s.common) {
		if s.spare == nil || inSpare {
			return nil, ErrNoSeat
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
		return nil, ErrNoSeat
	case <-caller.Context.Done():
		return nil, fmt.Errorf("queued behind %d open transactions: %w", cap(s.common), caller.Context.Err())
	}
}

// holds reports whether a transaction that cannot end before the caller's has such a seat.
func (c Caller) holds(seat Seat) bool {
	for _, tx := range c.Outer {
		if seated, ok := tx.(Seated); ok && seated.Seat() == seat {
			return true
		}
	}
	return false
}
