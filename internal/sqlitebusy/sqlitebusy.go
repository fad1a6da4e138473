// Package sqlitebusy waits for SQLite's file locks. SQLite's own busy handler
// does not cover every lock, and backs off so far that a process under load
// starves the others.
package sqlitebusy

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/onceward/onceward/internal/backoff"
)

// Poll is the longest pause between two tries for a lock.
const Poll = time.Millisecond

// Is reports whether err is SQLITE_BUSY, which means that the statement had no
// effect. Drivers share no error type, but they do pass on SQLite's own text.
func Is(err error) bool {
	return err != nil && strings.Contains(err.Error(), "database is locked")
}

// Retry calls try until the database is not busy. If ctx ends between tries,
// the error matches both ctx's error and [Is].
func Retry(ctx context.Context, try func() error) error {
	pause := backoff.Policy{First: Poll / 4, Cap: Poll}
	for failures := 1; ; failures++ {
		err := try()
		if !Is(err) {
			return err
		}
		if !backoff.Sleep(ctx, pause.Delay(failures)) || ctx.Err() != nil {
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		}
	}
}
