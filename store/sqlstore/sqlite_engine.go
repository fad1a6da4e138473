package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/batch"
	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/internal/sqlitefile"
	"github.com/onceward/onceward/store/internal/sqlrow"
)

// sqliteEngine runs a statement for each change, since that costs no round trip,
// and shares the commits.
type sqliteEngine struct {
	db     *sql.DB
	files  *sqlitefile.Set
	sql    sqliteWrites
	pool   prepared
	scout  scout
	writes *batch.Batcher[write]
	writer semaphore // batches and users' transactions get it in order of arrival
	turn   turn      // under writer
	lull   lull      // under writer

	checkpoints sync.WaitGroup // those that a lull has started
	// SQLite refuses a second checkpoint beside the first, and makeRoom would then take the disk for full.
	checkpointer semaphore
}

func openSQLite(ctx context.Context, db *sql.DB, table string) (engine, error) {
	files, err := sqlitefile.Of(ctx, db)
	if err != nil {
		return nil, err
	}
	e := &sqliteEngine{db: db, files: files, sql: newSQLiteWrites(table), writer: make(semaphore, 1), checkpointer: make(semaphore, 1)}
	e.scout.seed = maphash.MakeSeed()
	e.writes = batch.New(batch.Limits{Size: 256, Concurrent: 1}, e.commit)
	e.pool, err = prepare(ctx, db, e.sql.get, e.sql.claim, e.sql.replace, e.sql.remove)
	return e, err
}

func (e *sqliteEngine) close() error {
	e.writes.Close()
	e.checkpoints.Wait()
	return e.pool.close()
}

func (e *sqliteEngine) read(_ context.Context, queries func(querier) error) error {
	return queries(e.pool)
}

func (e *sqliteEngine) apply(ctx context.Context, c *change) error {
	if c.old != 0 {
		return e.queue(ctx, c)
	}
	read, familiar := e.scout.visit(c.id())
	var err error
	if !read || !e.losesUnwritten(ctx, c) {
		err = e.queue(ctx, c)
	}
	if err == nil && c.outcome == lost && !familiar {
		e.scout.surprised()
	}
	return err
}

func (e *sqliteEngine) exec(ctx context.Context, s database.Statement) (int64, error) {
	var room demand
	if s.Adds > 0 {
		room = demand{s.Adds + rowOverhead, spareForNewKeys}
	}
	var changed atomic.Int64 // the write may outlive this call
	err := e.write(ctx, write{room, func(ctx context.Context, q querier) error {
		n, err := rowsChanged(ctx, q, s.SQL, s.Args...)
		changed.Store(n)
		return err
	}})
	return changed.Load(), err
}

// losesUnwritten decides a claim by a read, if its key is taken. If the read fails,
// the write will decide.
func (e *sqliteEngine) losesUnwritten(ctx context.Context, c *change) bool {
	live, err := queryRecord(ctx, e.pool, e.sql.get, c.rec.Name, c.rec.Key)
	if err == nil {
		c.miss(live)
	}
	return c.outcome == lost
}

func (e *sqliteEngine) queue(ctx context.Context, c *change) error {
	return e.write(ctx, write{c.demand(), func(ctx context.Context, q querier) error { return e.swap(ctx, q, c) }})
}

// claim starts with a write, so tx has the write lock at once, as if begun IMMEDIATE.
func (e *sqliteEngine) claim(ctx context.Context, tx *sql.Tx, c *change) error {
	return e.swap(ctx, e.pool.in(ctx, tx), c)
}

func (e *sqliteEngine) finish(ctx context.Context, tx *sql.Tx, claim uint64, rec onceward.Record) (bool, error) {
	if err := e.files.Check(); err != nil {
		return false, err
	}
	c := newChange(claim, rec)
	// The room that admit found is enough for a small result.
	if d := c.demand(); !d.within(spareForNewKeys, 0) && !e.ample(d) {
		return false, errors.New("the disk is too full for the result")
	}
	return changes(ctx, e.pool.in(ctx, tx), e.sql.replace, append(sqlrow.Values(c.rec), sqlrow.Signed(claim))...)
}

func (e *sqliteEngine) swap(ctx context.Context, q querier, c *change) error {
	query, args := e.sql.claim, sqlrow.Values(c.rec)
	switch {
	case c.rec.Version == 0:
		query, args = e.sql.remove, append(args[:2], sqlrow.Signed(c.old))
	case c.old != 0:
		query, args = e.sql.replace, append(args, sqlrow.Signed(c.old))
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
