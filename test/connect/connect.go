// Package connect opens stores that are closed when their test ends. Each call
// makes connections of its own, as another process would.
package connect

import (
	"database/sql"
	"io"
	"log/slog"
	"testing"

	_ "github.com/go-sql-driver/mysql" // the driver "mysql"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/pgxstore"
	"github.com/onceward/onceward/store/redisstore"
	"github.com/onceward/onceward/store/sqlitestore"
	"github.com/onceward/onceward/store/sqlstore"
)

// poolSize keeps dozens of stores within a server's limit on connections.
const poolSize = 4

// SQLite opens the file at path.
func SQLite(tb testing.TB, path string) onceward.Store {
	tb.Helper()
	store, err := sqlitestore.Open(tb.Context(), path)
	own(tb, store, err)
	return store
}

// Redis opens the server or Cluster at url.
func Redis(tb testing.TB, url string) onceward.Store {
	tb.Helper()
	store, err := redisstore.Open(tb.Context(), url, redisstore.Logger(slog.New(slog.DiscardHandler)))
	own(tb, store, err)
	return store
}

// PostgreSQL opens the database at dsn.
func PostgreSQL(tb testing.TB, dsn string) onceward.Store {
	tb.Helper()
	return database(tb, "pgx", dsn, sqlstore.PostgreSQL)
}

// Pgx opens the PostgreSQL database at dsn through pgxstore.
func Pgx(tb testing.TB, dsn string) onceward.Store {
	tb.Helper()
	config, err := pgxpool.ParseConfig(dsn)
	if err != nil {
		tb.Fatal(err)
	}
	config.MaxConns = poolSize
	pool, err := pgxpool.NewWithConfig(tb.Context(), config)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(pool.Close)
	store, err := pgxstore.New(tb.Context(), pool)
	own(tb, store, err)
	return store
}

// MySQL opens the database at dsn.
func MySQL(tb testing.TB, dsn string) onceward.Store {
	tb.Helper()
	return database(tb, "mysql", dsn, sqlstore.MySQL)
}

func database(tb testing.TB, driver, dsn string, dialect sqlstore.Dialect) onceward.Store {
	tb.Helper()
	db, err := sql.Open(driver, dsn)
	own(tb, db, err)
	db.SetMaxOpenConns(poolSize)
	store, err := sqlstore.New(tb.Context(), db, dialect)
	own(tb, store, err)
	return store
}

func own(tb testing.TB, opened io.Closer, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = opened.Close() }) // a connection that was cut fails to close
}
