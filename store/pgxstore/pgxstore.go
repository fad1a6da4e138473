// Package pgxstore keeps a Guard's records in PostgreSQL, over the application's
// own [pgxpool.Pool]. With [DoTx], a call's writes go through a [pgx.Tx], and commit
// together with its key.
//
// Its tables are those of package sqlstore, so either reads what the other wrote,
// and [sqlstore.Schema] prints them for a migration.
package pgxstore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/internal/txqueue"
	"github.com/onceward/onceward/store/internal/postgres"
	"github.com/onceward/onceward/store/sqlstore"
)

// lender has an unexported name, so that embedding it adds nothing to the API.
type lender = database.Lender

// A Store is an [onceward.TxStore] in PostgreSQL.
type Store struct {
	lender
	pool *pgxpool.Pool
	// plain does all but users' transactions. Its db borrows from pool, a statement at a time.
	plain *sqlstore.Store
	db    *sql.DB

	config config
	sql    postgres.Tx
	seats  txqueue.Seats
	inTx   sync.Map // the ids that this store's open transactions hold
}

var _ onceward.TxStore = (*Store)(nil)

// An Option configures a Store.
type Option func(*config)

type config struct {
	table string
	log   *slog.Logger
}

// Table names the table of records, as [sqlstore.Table] does.
func Table(name string) Option { return func(c *config) { c.table = name } }

// Logger sets where the store reports a failure that no call would show, such as
// that of removing expired records. The default is [slog.Default].
func Logger(log *slog.Logger) Option { return func(c *config) { c.log = log } }

func (c config) logger() *slog.Logger { return cmp.Or(c.log, slog.Default()) }

// New returns a store in the pool's database, and creates its tables if they are
// missing. Many processes may do so at once. The context covers only this call.
//
// The store's transactions leave two of the pool's MaxConns free, so that other
// calls can renew their leases.
func New(ctx context.Context, pool *pgxpool.Pool, opts ...Option) (*Store, error) {
	if pool == nil {
		return nil, errors.New("pgxstore: the pool is nil")
	}
	c := config{table: sqlstore.DefaultTable}
	for _, opt := range opts {
		opt(&c)
	}
	db := stdlib.OpenDBFromPool(pool)
	plain, err := sqlstore.New(ctx, db, sqlstore.PostgreSQL, sqlstore.Table(c.table), sqlstore.Logger(c.log))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("pgxstore: %w", err), db.Close())
	}
	return &Store{
		lender: database.Lend(database.Of(plain)), pool: pool, plain: plain, db: db,
		config: c, sql: postgres.NewTx(c.table), seats: txqueue.NewSeats(int(pool.Stat().MaxConns())),
	}, nil
}

// Close stops the removal of expired records and waits for the shared writes under
// way. The pool stays open.
func (s *Store) Close() error { return errors.Join(s.plain.Close(), s.db.Close()) }

// Get implements [onceward.Store].
func (s *Store) Get(ctx context.Context, name, key string) (onceward.Record, error) {
	return s.plain.Get(ctx, name, key)
}

// Swap implements [onceward.Store].
func (s *Store) Swap(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
	if _, held := s.inTx.Load(id{rec.Name, rec.Key}); held {
		return onceward.Record{}, errHeld
	}
	return s.plain.Swap(ctx, old, rec)
}

// Delete implements [onceward.Store].
func (s *Store) Delete(ctx context.Context, name, key string, version uint64) (bool, error) {
	return s.plain.Delete(ctx, name, key, version)
}

// List implements [onceward.Store]. Records come in order of name, then key.
func (s *Store) List(ctx context.Context, q onceward.Query, cursor string) (page []onceward.Record, next string, err error) {
	return s.plain.List(ctx, q, cursor)
}
