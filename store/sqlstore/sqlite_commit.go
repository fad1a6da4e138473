package sqlstore

import (
	"context"
	"errors"
	"time"

	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/internal/batch"
	"github.com/onceward/onceward/internal/sqlitebusy"
	"github.com/onceward/onceward/store/internal/sqlerr"
)

// A write changes the database with at most one statement. Its first statement
// must take the write lock. It is run again if its transaction rolls back.
type write struct {
	demand demand
	run    func(context.Context, querier) error
}

// write returns nil only once w is committed.
func (e *sqliteEngine) write(ctx context.Context, w write) error {
	err := e.writes.Do(ctx, w)
	if errors.Is(err, batch.ErrNotSent) || sqlitebusy.Is(err) || isFull(err) {
		return sqlerr.Unapplied(err)
	}
	return err
}

func (e *sqliteEngine) admit(ctx context.Context) (leave func(), err error) {
	if err := e.writer.acquire(ctx); err != nil {
		return nil, err
	}
	e.turn.begin(ctx)
	leave = func() {
		e.turn.end()
		e.writer.release()
	}
	if err := e.vet(ctx, demand{rowOverhead, spareForNewKeys}); err != nil {
		leave()
		return nil, err
	}
	return leave, nil
}

func (e *sqliteEngine) commit(ctx context.Context, writes []write, errs []error) {
	if err := e.writer.acquire(ctx); err != nil {
		fill(errs, err)
		return
	}
	defer e.releaseWriter(time.Now(), len(writes))
	if len(writes) > 1 {
		e.turn.begin(ctx)
		defer e.turn.end()
		var committing bool
		err := sqlitebusy.Retry(ctx, func() (err error) {
			committing, err = e.commitTogether(ctx, writes)
			return err
		})
		if committing && !isFull(err) {
			fill(errs, err)
			return
		}
		// Nothing landed. One by one, a write that cannot succeed fails no other.
	}
	for i, w := range writes {
		errs[i] = sqlitebusy.Retry(ctx, func() error { return e.commitAlone(ctx, w) })
	}
}

// vet returns an error unless a commit would be kept, and would fit.
func (e *sqliteEngine) vet(ctx context.Context, d demand) error {
	if err := e.files.Check(); err != nil {
		return sqlerr.Unapplied(err)
	}
	return e.makeRoom(ctx, d)
}

func (e *sqliteEngine) commitAlone(ctx context.Context, w write) error {
	if err := e.vet(ctx, w.demand); err != nil {
		return err
	}
	err := w.run(ctx, e.pool)
	if isFull(err) {
		_, _ = e.checkpoint(ctx) // if it works, the next write has the log's room
	}
	return err
}

func fill(errs []error, err error) {
	for i := range errs {
		errs[i] = err
	}
}

// commitTogether runs writes in one transaction, and reports whether it got as
// far as asking for the commit.
func (e *sqliteEngine) commitTogether(ctx context.Context, writes []write) (committing bool, err error) {
	var all demand
	for _, w := range writes {
		all = all.plus(w.demand)
	}
	if err := e.vet(ctx, all); err != nil {
		return false, err
	}
	tx, err := e.db.BeginTx(ctx, nil)
	if err != nil {
		return false, err
	}
	defer func() { _ = tx.Rollback() }()

	// Only the first statement can wait for a lock. Watching a context costs a
	// goroutine for each statement, and the transaction already ends with ctx.
	unwatched := context.WithoutCancel(ctx)
	q := e.pool.in(unwatched, tx)
	if err := writes[0].run(ctx, q); err != nil {
		return false, err
	}
	for _, w := range writes[1:] {
		if err := w.run(unwatched, q); err != nil {
			return false, err
		}
	}
	return true, tx.Commit()
}

// A turn is a run of transactions with no break between them. SQLite has no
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
