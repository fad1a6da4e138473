// Package sqlerr tells the failures of the SQL stores apart, and retries those that pass.
package sqlerr

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/internal/database"
)

var (
	// ErrHeld marks a write to a key that a user's transaction holds.
	ErrHeld = fmt.Errorf("%w: an open transaction holds the key", onceward.ErrInProgress)
	// ErrConflict marks a write that may succeed if it is tried again.
	ErrConflict = errors.New("conflict with a concurrent write")
	// ErrReadOnly marks a write that the server refused for being read-only. After a
	// failover, the pool's old connections lead to such a server, and new ones do not.
	ErrReadOnly = errors.New("the server is read-only")
	// ErrClaimGone marks a commit whose work has changed or deleted its claim.
	ErrClaimGone = errors.New("the claim is gone")
)

type unapplied struct{ error }

func (e unapplied) Unwrap() error { return e.error }

func (unapplied) Is(target error) bool { return target == database.ErrUnapplied }

// Unapplied marks the error of a write that had no effect, and never will.
func Unapplied(err error) error { return unapplied{err} }

// IsUnapplied reports whether err has the mark of [Unapplied].
func IsUnapplied(err error) bool { return errors.As(err, new(unapplied)) }

// heldPatience outlasts a commit or a sweep, which hold a key as a user's
// transaction does.
const heldPatience = 100 * time.Millisecond

// Retry tries until there is no conflict, and briefly for a held key.
// It holds no connection between tries.
func Retry(ctx context.Context, try func() error) error {
	pause := backoff.Policy{First: time.Millisecond, Cap: 50 * time.Millisecond}
	began := time.Now()
	for failures := 1; ; failures++ {
		err := try()
		switch {
		case errors.Is(err, ErrConflict):
		case errors.Is(err, ErrHeld) && time.Since(began) < heldPatience:
		case errors.Is(err, driver.ErrBadConn) && failures < 3: // as database/sql does for its pool
		default:
			return err
		}
		if !backoff.Sleep(ctx, pause.Delay(failures)) {
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		}
	}
}

// UntilWritable calls try again for each idle connection, since all may be old.
// try must drop a connection that it finds read-only.
func UntilWritable(idle func() int, try func() error) error {
	err := try()
	if !errors.Is(err, ErrReadOnly) {
		return err
	}
	for left := idle() + 1; left > 0 && errors.Is(err, ErrReadOnly); left-- {
		err = try()
	}
	return err
}
