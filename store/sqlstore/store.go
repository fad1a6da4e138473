// Package sqlstore keeps a Guard's records in a table of a SQL database. The
// user brings the driver and the [sql.DB]; to give Onceward a SQLite file of its
// own, use package sqlitestore.
//
// Records are as durable as the database's commits. Concurrent writes share one
// commit, and none is answered before it. With [DoTx], a call's own writes commit
// together with its key.
package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"sync"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/internal/txqueue"
	"github.com/onceward/onceward/store/internal/sqlerr"
)

// DefaultTable holds the records unless [Table] names another.
const DefaultTable = "onceward_records"

// A Store is an [onceward.TxStore] in a SQL database.
type Store struct {
	lender
	db      *sql.DB
	dialect Dialect
	sql     statements
	config  config
	engine  engine
	seats   func() txqueue.Seats // sized at the first transaction, when the pool has its limit
	inTx    sync.Map             // the ids that this store's open transactions hold

	stopSweeper context.CancelFunc
	sweeper     sync.WaitGroup
}

var _ onceward.TxStore = (*Store)(nil)

// An Option configures a Store.
type Option func(*config)

type config struct {
	table string
	log   *slog.Logger
}

// Table names the table of records: up to 48 lower-case ASCII letters, digits
// and underscores, with a letter first. The store also takes the names that add
// _schema, _pkey, _expiry and _unfinished to it, and an outbox those that add _outbox and more.
func Table(name string) Option { return func(c *config) { c.table = name } }

// Logger sets where the store reports a failure that no call would show, such as
// that of removing expired records. The default is [slog.Default].
func Logger(log *slog.Logger) Option { return func(c *config) { c.log = log } }

func (c config) logger() *slog.Logger { return cmp.Or(c.log, slog.Default()) }

var tableName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,47}$`)

func configure(dialect Dialect, opts []Option) (config, error) {
	c := config{table: DefaultTable}
	for _, opt := range opts {
		opt(&c)
	}
	switch {
	case dialect.statements == nil:
		return c, errors.New("sqlstore: no dialect; pass sqlstore.SQLite, sqlstore.PostgreSQL or sqlstore.MySQL")
	case !tableName.MatchString(c.table):
		return c, fmt.Errorf("sqlstore: table name %q does not match %v", c.table, tableName)
	}
	return c, nil
}

// New returns a store in db, and creates its tables if they are missing. Many
// processes may do so at once. The context covers only this call.
func New(ctx context.Context, db *sql.DB, dialect Dialect, opts ...Option) (*Store, error) {
	if db == nil {
		return nil, errors.New("sqlstore: the database is nil")
	}
	c, err := configure(dialect, opts)
	if err != nil {
		return nil, err
	}
	s := &Store{db: db, dialect: dialect, sql: dialect.statements(c.table), config: c}
	s.lender = database.Lend(lentDB{s})
	s.seats = sync.OnceValue(s.newSeats)
	err = dialect.retry(ctx, func() (err error) {
		if err = s.ensureSchema(ctx, database.Schema{Name: c.table, Version: schemaVersion, Create: s.sql.create}); err == nil {
			s.engine, err = dialect.open(ctx, db, c.table)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("sqlstore: table %s: %w", c.table, err)
	}
	s.adviseOnIndex(ctx)
	s.adviseOnSyncing(ctx)
	ctx, s.stopSweeper = context.WithCancel(context.WithoutCancel(ctx))
	s.sweeper.Go(func() { s.sweepUntilDone(ctx) })
	return s, nil
}

// Close stops the removal of expired records and waits for the shared writes under
// way. The database stays open.
func (s *Store) Close() error {
	s.stopSweeper()
	s.sweeper.Wait()
	return s.engine.close()
}

// Get implements [onceward.Store].
func (s *Store) Get(ctx context.Context, name, key string) (onceward.Record, error) {
	var rec onceward.Record
	err := s.dialect.retry(ctx, func() (err error) {
		if e, ok := s.engine.(*postgresEngine); ok {
			rec, err = e.reads.get(ctx, name, key)
			return err
		}
		return s.engine.read(ctx, func(q querier) (err error) {
			rec, err = queryRecord(ctx, q, s.sql.get, name, key)
			return err
		})
	})
	if err != nil {
		return onceward.Record{}, fmt.Errorf("sqlstore: get: %w", err)
	}
	return rec, nil
}

// Swap implements [onceward.Store].
func (s *Store) Swap(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
	c := newChange(old, rec)
	if err := s.apply(ctx, c); err != nil {
		return onceward.Record{}, writeError("swap", err)
	}
	return c.stored, nil
}

// Delete implements [onceward.Store].
func (s *Store) Delete(ctx context.Context, name, key string, version uint64) (bool, error) {
	if version == 0 {
		return false, nil
	}
	c := newChange(version, onceward.Record{Name: name, Key: key})
	if err := s.apply(ctx, c); err != nil {
		return false, writeError("delete", err)
	}
	return c.outcome == written, nil
}

func (s *Store) read(ctx context.Context, queries func(querier) error) error {
	return s.dialect.retry(ctx, func() error { return s.engine.read(ctx, queries) })
}

func (s *Store) apply(ctx context.Context, c *change) error {
	if _, ok := s.inTx.Load(c.id()); ok {
		return sqlerr.Unapplied(sqlerr.ErrHeld)
	}
	return s.engine.apply(ctx, c)
}
