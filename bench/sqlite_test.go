package bench

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/bench/internal/versus"
	"github.com/onceward/onceward/store/sqlitestore"
)

// BenchmarkSQLite compares shared commits with one commit per statement.
func BenchmarkSQLite(b *testing.B) {
	for _, goroutines := range []int{1, 64} {
		b.Run(fmt.Sprintf("goroutines=%d", goroutines), func(b *testing.B) {
			store, err := sqlitestore.Open(b.Context(), filepath.Join(b.TempDir(), "shared.db"))
			versus.Run(b, goroutines, newCalls(b, closed(b, store, err)), newCalls(b, openPlain(b)))
		})
	}
}

// newCalls makes first calls through a Guard, with keys as scattered as UUIDs.
func newCalls(b *testing.B, store onceward.Store) versus.Side {
	g, err := onceward.New(store, onceward.TTL(24*time.Hour))
	check(b, err)
	return func(ctx context.Context, n uint64) error {
		_, err := onceward.Do(ctx, g, "charge", uuidOf(n), func(context.Context) (uint64, error) { return n, nil })
		return err
	}
}

// plainStore commits each statement by itself, and otherwise has every advantage:
// the same schema and pragmas, prepared statements, and one connection, so that
// nobody polls for a lock. It does only what a first call needs.
type plainStore struct {
	onceward.Store
	insert, update *sql.Stmt
}

func openPlain(b *testing.B) plainStore {
	path := filepath.Join(b.TempDir(), "plain.db")
	schema, err := sqlitestore.Open(b.Context(), path)
	check(b, err)
	check(b, schema.Close())

	db, err := sql.Open("sqlite", path+"?_pragma=synchronous(FULL)&_pragma=fullfsync(ON)&_pragma=journal_size_limit(8388608)")
	check(b, err)
	b.Cleanup(func() { check(b, db.Close()) })
	db.SetMaxOpenConns(1)
	prepare := func(query string) *sql.Stmt {
		stmt, err := db.PrepareContext(b.Context(), query)
		check(b, err)
		b.Cleanup(func() { check(b, stmt.Close()) })
		return stmt
	}
	const now = `CAST(unixepoch('subsec') * 1000 AS INTEGER)`
	return plainStore{
		insert: prepare(`INSERT INTO onceward_records (name, key, version, unfinished, ttl, written, expires, data)
			VALUES (?1, ?2, ?3, ?4, ?5, ` + now + `, ` + now + ` + nullif(?5, 0) / 1000000, ?6) ON CONFLICT DO NOTHING`),
		update: prepare(`UPDATE onceward_records SET version = ?3, unfinished = ?4, ttl = ?5, written = ` + now + `,
			expires = ` + now + ` + nullif(?5, 0) / 1000000, data = ?6 WHERE name = ?1 AND key = ?2 AND version = ?7`),
	}
}

//nolint:gosec // A version wraps into a SQL integer.
func (s plainStore) Swap(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
	stmt, args := s.insert, []any{[]byte(rec.Name), []byte(rec.Key), int64(rec.Version), rec.Unfinished, int64(rec.TTL), rec.Data}
	if old != 0 {
		stmt, args = s.update, append(args, int64(old))
	}
	result, err := stmt.ExecContext(ctx, args...)
	if err != nil {
		return onceward.Record{}, err
	}
	if n, err := result.RowsAffected(); n != 1 {
		return onceward.Record{}, errors.Join(errors.New("not a first call"), err)
	}
	return rec, nil
}

func check(b testing.TB, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
