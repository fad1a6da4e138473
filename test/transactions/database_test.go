// Package transactions_test checks work that commits together with its key, on
// every SQL database.
package transactions_test

import (
	"context"
	"database/sql"
	"path/filepath"
	"testing"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/sqlitestore"
	"github.com/onceward/onceward/store/sqlstore"
)

// A database can be reached from another process by its two fields.
type database struct{ driver, dsn string }

func onEachDatabase(t *testing.T, test func(*testing.T, database)) {
	for name, start := range map[string]func(*testing.T) database{
		"SQLite":     func(t *testing.T) database { return database{"sqlite", filepath.Join(t.TempDir(), "bank.db")} },
		"PostgreSQL": func(t *testing.T) database { return database{"pgx", testserver.Postgres(t).URL} },
		"MariaDB":    func(t *testing.T) database { return database{"mysql", testserver.MariaDB(t).DSN} },
		"MySQL":      func(t *testing.T) database { return database{"mysql", testserver.MySQL(t).DSN} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start(t))
		})
	}
}

type closableStore interface {
	onceward.Store
	Close() error
}

func (d database) connect(ctx context.Context) (*sql.DB, closableStore, error) {
	if d.driver == "sqlite" {
		store, err := sqlitestore.Open(ctx, d.dsn)
		if err != nil {
			return nil, nil, err
		}
		return store.DB(), store, nil
	}
	db, err := sql.Open(d.driver, d.dsn)
	if err != nil {
		return nil, nil, err
	}
	db.SetMaxOpenConns(8)
	db.SetMaxIdleConns(8)
	store, err := sqlstore.New(ctx, db, map[string]sqlstore.Dialect{"pgx": sqlstore.PostgreSQL, "mysql": sqlstore.MySQL}[d.driver])
	return db, store, err
}

func (d database) open(t *testing.T, opts ...onceward.Option) (*sql.DB, *onceward.Guard) {
	t.Helper()
	db, store, err := d.connect(t.Context())
	must(t, err)
	t.Cleanup(func() { store.Close(); db.Close() })
	g, err := onceward.New(store, append(opts, onceward.Logger(nil))...)
	must(t, err)
	return db, g
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, db *sql.DB, statement string) {
	t.Helper()
	_, err := db.ExecContext(t.Context(), statement)
	must(t, err)
}

func number(t *testing.T, db *sql.DB, query string) (n int) {
	t.Helper()
	must(t, db.QueryRowContext(t.Context(), query).Scan(&n))
	return n
}
