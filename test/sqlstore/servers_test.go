// Package sqlstore_test runs package sqlstore against real databases.
package sqlstore_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/sqlitebusy"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/sqlstore"
)

type database struct {
	driver, dsn string
	dialect     sqlstore.Dialect
	server      *testserver.Server
}

func postgres(t *testing.T) database {
	s := testserver.Postgres(t)
	return database{"pgx", s.URL, sqlstore.PostgreSQL, s}
}

func mariaDB(t *testing.T) database {
	s := testserver.MariaDB(t)
	return database{"mysql", s.DSN, sqlstore.MySQL, s}
}

func mySQL(t *testing.T) database {
	s := testserver.MySQL(t)
	return database{"mysql", s.DSN, sqlstore.MySQL, s}
}

func TestMain(m *testing.M) {
	_ = mysql.SetLogger(&mysql.NopLogger{}) // it logs each cut connection
	m.Run()
}

func sqlite(t *testing.T) database {
	return database{"sqlite", filepath.Join(t.TempDir(), "app.db") + "?_pragma=journal_mode(WAL)", sqlstore.SQLite, nil}
}

// with adds parameters to the DSN.
func (d database) with(params string) database {
	if strings.Contains(d.dsn, "?") {
		d.dsn += "&" + params
	} else {
		d.dsn += "?" + params
	}
	return d
}

func (d database) connect(t *testing.T) *sql.DB {
	t.Helper()
	db, err := sql.Open(d.driver, d.dsn)
	must(t, err)
	db.SetMaxOpenConns(8)
	db.SetMaxIdleConns(8)
	t.Cleanup(func() { db.Close() })
	return db
}

// A replica is one process's view of a table.
type replica struct {
	*sqlstore.Store
	db    *sql.DB
	table string
	log   *logBuffer
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder // under mu
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func newTable() string { return "t" + strings.ToLower(rand.Text()) }

func (d database) replica(t *testing.T, table string) replica {
	t.Helper()
	return d.replicaOn(t, d.connect(t), table)
}

func (d database) replicaOn(t *testing.T, db *sql.DB, table string) replica {
	t.Helper()
	log := new(logBuffer)
	store, err := sqlstore.New(t.Context(), db, d.dialect, sqlstore.Table(table), sqlstore.Logger(slog.New(slog.NewTextHandler(log, nil))))
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return replica{store, db, table, log}
}

func (r replica) guard(t *testing.T, opts ...onceward.Option) *onceward.Guard {
	t.Helper()
	g, err := onceward.New(r.Store, append(opts, onceward.Logger(nil))...)
	must(t, err)
	return g
}

func record(key string, version uint64) onceward.Record {
	return onceward.Record{Name: "op", Key: key, Version: version, Data: []byte("x")}
}

// write is a Swap that has to win.
func (r replica) write(ctx context.Context, old uint64, rec onceward.Record) error {
	got, err := r.Swap(ctx, old, rec)
	if err == nil && got.Version != rec.Version {
		return fmt.Errorf("%s: lost to version %d", rec.Key, got.Version)
	}
	return err
}

// hold takes a key in a transaction, until the test ends.
func (r replica) hold(t *testing.T, old uint64, rec onceward.Record) onceward.Tx {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // the transaction outlives it
	_, tx, err := r.SwapTx(ctx, old, rec)
	if tx == nil {
		t.Fatalf("no transaction for %s: %v", rec.Key, err)
	}
	t.Cleanup(func() { must(t, tx.Rollback()) })
	return tx
}

func (r replica) wantVersion(t *testing.T, key string, want uint64) {
	t.Helper()
	if rec, err := r.Get(t.Context(), "op", key); err != nil || rec.Version != want {
		t.Errorf("%s has version %d, %v; want %d", key, rec.Version, err, want)
	}
}

// run and number wait for SQLite's lock, which a store's sweeper can hold at any moment.
func run(t *testing.T, db *sql.DB, statement string) {
	t.Helper()
	must(t, sqlitebusy.Retry(t.Context(), func() error {
		_, err := db.ExecContext(t.Context(), statement)
		return err
	}))
}

func number(t *testing.T, db *sql.DB, query string) (n int) {
	t.Helper()
	must(t, sqlitebusy.Retry(t.Context(), func() error { return db.QueryRowContext(t.Context(), query).Scan(&n) }))
	return n
}

func together(t *testing.T, n int, fn func(i int) error) {
	t.Helper()
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { errs[i] = fn(i) })
	}
	wg.Wait()
	must(t, errors.Join(errs...))
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
