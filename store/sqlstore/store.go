// Package sqlstore keeps a Guard's records in a table of a SQL database. The
// user brings the driver and the [sql.DB]; to give Onceward a SQLite file of its
// own, use package sqlitestore.
//
// Records are as durable as the database's commits. Concurrent writes share one
// commit, and none is answered before it.
package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"sync"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/batch"
)

// DefaultTable holds the records unless [Table] names another.
const DefaultTable = "onceward_records"

// A Store is an [onceward.Store] in a SQL database.
type Store struct {
	db      *sql.DB
	dialect Dialect
	sql     statements
	pool    prepared
	writes  *batch.Batcher[write]
	turn    turn // owned by the running batch

	stopSweeper context.CancelFunc
	sweeper     sync.WaitGroup
}

var _ onceward.Store = (*Store)(nil)

// An Option configures a Store.
type Option func(*config)

type config struct{ table string }

// Table names the table of records: up to 48 lower-case ASCII letters, digits
// and underscores, with a letter first. The store also takes the names that add
// _schema, _expiry and _unfinished to it.
func Table(name string) Option { return func(c *config) { c.table = name } }

var tableName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,47}$`)

// New returns a store in db, and creates its tables if they are missing. Many
// processes may do so at once. The context covers only this call.
func New(ctx context.Context, db *sql.DB, dialect Dialect, opts ...Option) (*Store, error) {
	c := config{table: DefaultTable}
	for _, opt := range opts {
		opt(&c)
	}
	switch {
	case db == nil:
		return nil, errors.New("sqlstore: the database is nil")
	case dialect.statements == nil:
		return nil, errors.New("sqlstore: no dialect; pass sqlstore.SQLite")
	case !tableName.MatchString(c.table):
		return nil, fmt.Errorf("sqlstore: table name %q does not match %v", c.table, tableName)
	}

	s := &Store{db: db, dialect: dialect, sql: dialect.statements(c.table)}
	err := dialect.retry(ctx, func() (err error) {
		if err = s.ensureSchema(ctx); err == nil {
			s.pool, err = prepare(ctx, db, s.sql.get, s.sql.claim, s.sql.replace, s.sql.remove)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("sqlstore: table %s: %w", c.table, err)
	}
	s.writes = batch.New(dialect.batches, s.commit)
	ctx, s.stopSweeper = context.WithCancel(context.WithoutCancel(ctx))
	s.sweeper.Go(func() { s.sweepUntilDone(ctx) })
	return s, nil
}

// Close stops the removal of expired records and waits for the writes under
// way. The database stays open.
func (s *Store) Close() error {
	s.stopSweeper()
	s.sweeper.Wait()
	s.writes.Close()
	return s.pool.close()
}

// Get implements [onceward.Store].
func (s *Store) Get(ctx context.Context, name, key string) (onceward.Record, error) {
	var rec onceward.Record
	err := s.dialect.retry(ctx, func() (err error) {
		rec, err = s.get(ctx, s.pool, name, key)
		return err
	})
	if err != nil {
		return onceward.Record{}, fmt.Errorf("sqlstore: get: %w", err)
	}
	return rec, nil
}

// Swap implements [onceward.Store].
func (s *Store) Swap(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
	// The write may outlive this call, so it needs its own copy.
	rec.Data = append([]byte{}, rec.Data...)
	rec.TTL, rec.Age = max(rec.TTL, 0), 0
	var stored onceward.Record
	err := s.write(ctx, func(ctx context.Context, q querier) (err error) {
		stored, err = s.swap(ctx, q, old, rec)
		return err
	})
	if err != nil {
		return onceward.Record{}, fmt.Errorf("sqlstore: swap: %w", err)
	}
	return stored, nil
}

// Delete implements [onceward.Store].
func (s *Store) Delete(ctx context.Context, name, key string, version uint64) (bool, error) {
	var deleted bool
	err := s.write(ctx, func(ctx context.Context, q querier) (err error) {
		deleted, err = s.remove(ctx, q, name, key, version)
		return err
	})
	if err != nil {
		return false, fmt.Errorf("sqlstore: delete: %w", err)
	}
	return deleted, nil
}
