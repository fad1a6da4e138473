package sqlstore

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward/internal/batch"
	"github.com/onceward/onceward/store/internal/sqlerr"
)

const (
	// Together these keep a batch well under MariaDB's default packet of 16 MiB.
	batchSize     = 128
	largestShared = 32 << 10

	batchesAtOnce = 2

	// sweepStep bounds a step of a sweep, in case its connection has gone silent.
	sweepStep = time.Minute
)

// A lane takes concurrent changes to a server together. A shared batch never
// waits long for a lock: a change that it cannot decide leaves the lane, and its
// caller carries on alone.
type lane struct {
	db *sql.DB
	// write commits changes, which have distinct keys in order, and sets their
	// outcomes. If patient, it waits about a second for a lock.
	write   func(ctx context.Context, conn *sql.Conn, changes []*change, patient bool) error
	batches *batch.Batcher[*change]
	hangUp  string // see Dialect
	closed  atomic.Bool
}

var errGoAlone = errors.New("undecided in its batch")

func (l *lane) open(db *sql.DB, write func(context.Context, *sql.Conn, []*change, bool) error) {
	l.db, l.write = db, write
	l.batches = batch.New(batch.Limits{Size: batchSize, Concurrent: batchesAtOnce}, l.share)
}

func (l *lane) close() error {
	l.closed.Store(true)
	l.batches.Close()
	return nil
}

// admit has nothing to wait for: a server runs transactions side by side.
func (*lane) admit(context.Context) (leave func(), err error) { return func() {}, nil }

func (l *lane) apply(ctx context.Context, c *change) error {
	if len(c.rec.Data) <= largestShared || l.closed.Load() {
		switch err := l.batches.Do(ctx, c); {
		case errors.Is(err, batch.ErrNotSent):
			return sqlerr.Unapplied(err)
		case !errors.Is(err, errGoAlone):
			return err
		}
	}
	return sqlerr.Retry(ctx, func() error {
		err := l.onWritable(ctx, func(conn *sql.Conn) error { return l.write(ctx, conn, []*change{c}, true) })
		if err != nil {
			return err
		}
		return c.err()
	})
}

// alone runs a write outside the batches, and again after a passing conflict.
func (l *lane) alone(ctx context.Context, write func(*sql.Conn) error) error {
	return sqlerr.Retry(ctx, func() error { return l.onWritable(ctx, write) })
}

func (l *lane) share(ctx context.Context, changes []*change, errs []error) {
	// In one order everywhere, so that batches do not deadlock.
	sorted := slices.Clone(changes)
	slices.SortStableFunc(sorted, byKey)
	distinct := slices.CompactFunc(slices.Clone(sorted), func(a, b *change) bool { return a.id() == b.id() })
	var sent bool
	err := l.onWritable(ctx, func(conn *sql.Conn) error {
		sent = true
		return l.write(ctx, conn, distinct, false)
	})
	switch {
	case !sent, errors.Is(err, sqlerr.ErrReadOnly): // alone, each would fare the same
		fill(errs, err)
		return
	case sqlerr.IsUnapplied(err) || errors.Is(err, driver.ErrBadConn):
		fill(errs, errGoAlone) // so a change that cannot succeed fails no other
		return
	case err != nil:
		fill(errs, err)
		return
	}

	// Further changes to a key come just after its first, and mostly lose to it.
	var first *change
	for _, c := range sorted {
		if first == nil || c.id() != first.id() {
			first = c
		} else if first.err() == nil {
			c.miss(first.stored)
			c.stored.Data = bytes.Clone(c.stored.Data)
		}
	}
	for i, c := range changes {
		if c.err() != nil {
			errs[i] = errGoAlone
		}
	}
}

func byKey(a, b *change) int {
	return cmp.Or(strings.Compare(a.rec.Name, b.rec.Name), strings.Compare(a.rec.Key, b.rec.Key))
}

// A sweeper deletes a few rows that expired at from or later. It returns the latest
// of their expiries, which is not valid if there were none.
type sweeper func(ctx context.Context, conn *sql.Conn, from int64) (sql.Null[int64], error)

// sweepInSteps starts each step where the last one ended. While any old snapshot is
// open, deleted rows stay in the index, and a step from its start would read them all.
func (l *lane) sweepInSteps(ctx context.Context, step sweeper) error {
	for last := (sql.Null[int64]{V: math.MinInt64, Valid: true}); last.Valid; {
		from := last.V
		ctx, cancel := context.WithTimeout(ctx, sweepStep)
		err := sqlerr.Retry(ctx, func() error {
			return l.onWritable(ctx, func(conn *sql.Conn) (err error) {
				last, err = step(ctx, conn, from)
				return err
			})
		})
		cancel()
		if err != nil {
			return err
		}
	}
	return nil
}
