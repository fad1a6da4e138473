package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/store/internal/sqlerr"
)

// lender has an unexported name, so that embedding it adds nothing to the API.
type lender = database.Lender

// lentDB is the store's database as the outbox sees it.
type lentDB struct{ store *Store }

func (d lentDB) Kind() database.Kind { return d.store.dialect.kind }
func (d lentDB) Table() string       { return d.store.config.table }
func (d lentDB) Pool() *sql.DB       { return d.store.db }

func (d lentDB) Read(ctx context.Context, read func(database.Querier) error) error {
	return d.store.read(ctx, func(q querier) error { return read(q) })
}

func (d lentDB) Exec(ctx context.Context, s database.Statement) (int64, error) {
	changed, err := d.store.engine.exec(ctx, s)
	if errors.Is(err, sqlerr.ErrHeld) {
		return 0, sqlerr.Unapplied(fmt.Errorf("%w, and did not end in time", database.ErrLocked))
	}
	return changed, err
}

func (d lentDB) Ensure(ctx context.Context, s database.Schema) error {
	return d.store.dialect.retry(ctx, func() error { return d.store.ensureSchema(ctx, s) })
}

func (d lentDB) Has(ctx context.Context, name string) (found bool, err error) {
	err = d.store.read(ctx, func(q querier) error {
		version, err := d.store.storedVersion(ctx, q, name)
		found = version.Valid
		return err
	})
	return found, err
}

// Join implements [database.Joinable].
func (t *transaction) Join() (database.Tx, *sql.DB) { return database.SQLTx{Tx: t.tx}, t.store.db }
