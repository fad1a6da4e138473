package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	_ "modernc.org/sqlite"

	"github.com/onceward/onceward"
)

// open returns a store with no sweeper, so that the test is the only writer.
func open(t *testing.T, opts ...Option) *Store {
	t.Helper()
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "app.db")+"?_pragma=journal_mode(WAL)&_pragma=foreign_keys(ON)")
	check(t, err)
	s, err := New(t.Context(), db, SQLite, opts...)
	check(t, err)
	s.stopSweeper()
	s.sweeper.Wait()
	t.Cleanup(func() { check(t, errors.Join(s.Close(), db.Close())) })
	return s
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func record(key string, version uint64) onceward.Record {
	return onceward.Record{Name: "charge", Key: key, Version: version}
}

func wantVersion(t *testing.T, s *Store, key string, want uint64) {
	t.Helper()
	rec, err := s.Get(t.Context(), "charge", key)
	if err != nil || rec.Version != want {
		t.Fatalf("%s has version %d, %v; want %d", key, rec.Version, err, want)
	}
}

// sweptBeforeRead empties the table before each query.
type sweptBeforeRead struct{ *sql.DB }

func (q sweptBeforeRead) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if _, err := q.ExecContext(ctx, "DELETE FROM onceward_records"); err != nil {
		return nil, err
	}
	return q.DB.QueryContext(ctx, query, args...)
}

func TestClaimsAgainIfTheConflictingRowIsSweptBeforeItIsRead(t *testing.T) {
	s := open(t)
	_, err := s.Swap(t.Context(), 0, record("k", 1))
	check(t, err)
	c := newChange(0, record("k", 2))
	if err := s.engine.(*sqliteEngine).swap(t.Context(), sweptBeforeRead{s.db}, c); err != nil || c.stored.Version != 2 {
		t.Fatalf("got version %d, %v; want the new claim", c.stored.Version, err)
	}
	wantVersion(t, s, "k", 2)
}

func claimTogether(t *testing.T, s *Store, keys ...string) []error {
	e := s.engine.(*sqliteEngine)
	var writes []write
	for _, key := range keys {
		writes = append(writes, write{run: func(ctx context.Context, q querier) error {
			return e.swap(ctx, q, newChange(0, record(key, 1)))
		}})
	}
	errs := make([]error, len(keys))
	e.commit(t.Context(), writes, errs)
	return errs
}

func TestAWriteThatCannotSucceedFailsNoOther(t *testing.T) {
	s := open(t)
	_, err := s.db.ExecContext(t.Context(), `CREATE TRIGGER refuse BEFORE INSERT ON onceward_records
		WHEN new.key = CAST('bad' AS BLOB) BEGIN SELECT raise(ROLLBACK, 'refused'); END`)
	check(t, err)
	if errs := claimTogether(t, s, "a", "bad", "b"); errs[0] != nil || errs[1] == nil || errs[2] != nil {
		t.Fatalf("got %v, want only the second to fail", errs)
	}
	wantVersion(t, s, "a", 1)
	wantVersion(t, s, "b", 1)
}

func TestAFailedCommitFailsEveryWriteInIt(t *testing.T) {
	s := open(t)
	_, err := s.db.ExecContext(t.Context(), `
		CREATE TABLE orphans (id INTEGER PRIMARY KEY, parent REFERENCES orphans DEFERRABLE INITIALLY DEFERRED);
		CREATE TRIGGER orphan AFTER INSERT ON onceward_records BEGIN INSERT INTO orphans (parent) VALUES (-1); END`)
	check(t, err)
	if errs := claimTogether(t, s, "a", "b"); errs[0] == nil || errs[1] == nil {
		t.Fatalf("got %v, want both to fail", errs)
	}
	wantVersion(t, s, "a", 0)
}

func TestAWriteThatNeverGotTheLockIsNotDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t)
		tx, err := s.db.BeginTx(t.Context(), nil)
		check(t, err)
		_, err = tx.ExecContext(t.Context(), "DELETE FROM onceward_records")
		check(t, err)

		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			synctest.Wait() // for the pause between two tries
			cancel()
		}()
		_, err = s.Swap(ctx, 0, record("k", 1))
		if marked := onceward.NotDone(context.Canceled); !errors.Is(err, context.Canceled) || !sameType(errors.Unwrap(err), marked) {
			t.Fatalf("got %#v, want a cancellation marked NotDone", err)
		}

		time.AfterFunc(10*time.Millisecond, func() { _ = tx.Rollback() })
		_, err = s.Swap(t.Context(), 0, record("k", 2))
		check(t, err)
		wantVersion(t, s, "k", 2)
	})
}

func sameType(a, b error) bool { return reflect.TypeOf(a) == reflect.TypeOf(b) }

func TestTableNames(t *testing.T) {
	s := open(t, Table("order")) // a keyword
	_, err := s.Swap(t.Context(), 0, record("k", 1))
	check(t, err)
	other, err := New(t.Context(), s.db, SQLite)
	check(t, err)
	wantVersion(t, other, "k", 0)
	check(t, other.Close())
	wantVersion(t, s, "k", 1)

	for _, name := range []string{"", "1a", "Keys", `a"; DROP TABLE b`, "a\n", strings.Repeat("a", 49)} {
		if _, err := New(t.Context(), s.db, SQLite, Table(name)); err == nil || !strings.Contains(err.Error(), "table name") {
			t.Errorf("table %q: got %v, want it refused", name, err)
		}
	}
}

func TestPagesAreBoundedInBytes(t *testing.T) {
	s := open(t)
	for _, key := range []string{"a", "b", "c"} {
		rec := record(key, 1)
		rec.Data = make([]byte, pageBytes/2)
		_, err := s.Swap(t.Context(), 0, rec)
		check(t, err)
	}
	first, next, err := s.List(t.Context(), onceward.Query{}, "")
	check(t, err)
	second, end, err := s.List(t.Context(), onceward.Query{}, next)
	check(t, err)
	if len(first) != 2 || len(second) != 1 || end != "" {
		t.Fatalf("pages of %d and %d, then cursor %q; want 2, 1 and the end", len(first), len(second), end)
	}
}

func FuzzCursor(f *testing.F) {
	f.Add("charge", "\x00.\xff")
	f.Fuzz(func(t *testing.T, name, key string) {
		gotName, gotKey, err := parseCursor(cursorAfter(onceward.Record{Name: name, Key: key}))
		if err != nil || string(gotName) != name || string(gotKey) != key+"\x00" {
			t.Fatalf("got %q, %q, %v", gotName, gotKey, err)
		}
		if _, _, err := parseCursor(name + "!" + key); err == nil {
			t.Fatal("accepted a malformed cursor")
		}
	})
}
