package sqlstore

import (
	"context"
	"errors"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/internal/batch"
	"github.com/onceward/onceward/internal/sqlitebusy"
)

// A write changes the database with at most one statement. Its first statement
// must take the write lock. It is run again if its transaction rolls back.
type write func(context.Context, querier) error

// write returns nil only once w is committed.
func (s *Store) write(ctx context.Context, w write) error {
	err := s.writes.Do(ctx, w)
	if errors.Is(err, batch.ErrNotSent) || s.dialect.busy(err) {
		return onceward.NotDone(err)
	}
	return err
}

func (s *Store) commit(ctx context.Context, writes []write, errs []error) {
	if len(writes) > 1 {
		s.turn.begin(ctx)
		defer s.turn.end()
		var committing bool
		err := s.dialect.retry(ctx, func() (err error) {
			committing, err = s.commitTogether(ctx, writes)
			return err
		})
		if committing {
			for i := range errs {
				errs[i] = err
			}
			return
		}
		// Nothing landed. One by one, a write that cannot succeed fails no other.
	}
	for i, w := range writes {
		errs[i] = s.dialect.retry(ctx, func() error { return w(ctx, s.pool) })
	}
}

// commitTogether runs writes in one transaction, and reports whether it got as
// far as asking for the commit.
func (s *Store) commitTogether(ctx context.Context, writes []write) (committing bool, err error) {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return false, err
	}
	defer func() { _ = tx.Rollback() }()

	// Only the first statement can wait for a lock. Watching a context costs a
	// goroutine for each statement, and the transaction already ends with ctx.
	unwatched := context.WithoutCancel(ctx)
	q := s.pool.in(unwatched, tx)
	if err := writes[0](ctx, q); err != nil {
		return false, err
	}
	for _, w := range writes[1:] {
		if err := w(unwatched, q); err != nil {
			return false, err
		}
	}
	return true, tx.Commit()
}

// A turn is a run of shared commits with no break between them. SQLite has no
// queue for its write lock, so a long turn ends with a break in which another
// process, polling, finds the lock free.
type turn struct{ began, ended time.Time }

const (
	longestTurn = 250 * time.Millisecond
	turnBreak   = 3 * sqlitebusy.Poll
)

func (t *turn) begin(ctx context.Context) {
	switch {
	case time.Since(t.ended) >= turnBreak:
		t.began = time.Now()
	case time.Since(t.began) >= longestTurn:
		backoff.Sleep(ctx, turnBreak)
		t.began = time.Now()
	}
}

func (t *turn) end() { t.ended = time.Now() }
