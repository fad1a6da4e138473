package sqlstore

import (
	"context"
	"database/sql"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/internal/batch"
)

// sqliteEngine runs a statement for each change, since that costs no round trip,
// and shares the commits.
type sqliteEngine struct {
	db     *sql.DB
	sql    sqliteWrites
	pool   prepared
	writes *batch.Batcher[write]
	writer semaphore // batches and users' transactions get it in order of arrival
	users  semaphore // lets one of the latter queue, so that a renewal waits for one at most
	turn   turn      // under writer
}

func openSQLite(ctx context.Context, db *sql.DB, table string) (engine, error) {
	e := &sqliteEngine{db: db, sql: newSQLiteWrites(table), writer: make(semaphore, 1), users: make(semaphore, 1)}
	e.writes = batch.New(batch.Limits{Size: 256, Concurrent: 1}, e.commit)
	var err error
	e.pool, err = prepare(ctx, db, e.sql.get, e.sql.claim, e.sql.replace, e.sql.remove)
	return e, err
}

func (e *sqliteEngine) close() error {
	e.writes.Close()
	return e.pool.close()
}

func (e *sqliteEngine) read(_ context.Context, queries func(querier) error) error {
	return queries(e.pool)
}

func (e *sqliteEngine) apply(ctx context.Context, c *change) error {
	return e.write(ctx, func(ctx context.Context, q querier) error { return e.swap(ctx, q, c) })
}

// claim starts with a write, so tx has the write lock at once, as if begun IMMEDIATE.
func (e *sqliteEngine) claim(ctx context.Context, tx *sql.Tx, c *change) error {
	return e.swap(ctx, e.pool.in(ctx, tx), c)
}

func (e *sqliteEngine) finish(ctx context.Context, tx *sql.Tx, claim uint64, rec onceward.Record) (bool, error) {
	return changes(ctx, e.pool.in(ctx, tx), e.sql.replace, append(newChange(claim, rec).row(), signed(claim))...)
}

func (e *sqliteEngine) swap(ctx context.Context, q querier, c *change) error {
	query, args := e.sql.claim, c.row()
	switch {
	case c.rec.Version == 0:
		query, args = e.sql.remove, append(args[:2], signed(c.old))
	case c.old != 0:
		query, args = e.sql.replace, append(args, signed(c.old))
	}
	for c.outcome = undecided; c.outcome == undecided; {
		changed, err := changes(ctx, q, query, args...)
		if err != nil {
			return err
		}
		if changed {
			c.win()
			break
		}
		live, err := queryRecord(ctx, q, e.sql.get, c.rec.Name, c.rec.Key)
		if err != nil {
			return err
		}
		c.miss(live)
	}
	return nil
}

// sweep deletes the expired rows and gives their space back. Each small step
// queues with the calls' writes, so a call waits for one step at most.
func (e *sqliteEngine) sweep(ctx context.Context) error {
	for swept := false; ; swept = true {
		var more bool
		began := time.Now()
		err := e.write(ctx, func(ctx context.Context, q querier) (err error) {
			more, err = changes(ctx, q, e.sql.sweep)
			return err
		})
		if err == nil && !more {
			err = e.write(ctx, func(ctx context.Context, q querier) (err error) {
				more, err = yieldsRows(ctx, q, "PRAGMA incremental_vacuum(256)")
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
			_, err = yieldsRows(ctx, e.db, "PRAGMA wal_checkpoint(PASSIVE)")
			return err
		default:
			return nil
		}
	}
}
