package sqlitestore_test

import (
	"bytes"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/onceward/onceward/store/sqlitestore"
)

func rawDB(t *testing.T, path, script string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	_, err = db.ExecContext(t.Context(), script)
	check(t, err)
	return db
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

func wantRefusal(t *testing.T, path, cause string) {
	t.Helper()
	s, err := sqlitestore.Open(t.Context(), path)
	if err == nil {
		check(t, s.Close())
	}
	if err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), fmt.Sprintf("%q", path)) {
		t.Errorf("Open(%q): got %v, want the path and %q", path, err, cause)
	}
}

func TestBadPathsAreRefusedWithTheCause(t *testing.T) {
	dir := t.TempDir()
	wantRefusal(t, "", "empty")
	wantRefusal(t, dir, "is a folder")
	wantRefusal(t, filepath.Join(dir, "missing", "a.db"), "does not exist")
}

func TestUnwritablePathsAreRefused(t *testing.T) {
	if os.Geteuid() <= 0 {
		t.Skip("modes bind neither root nor Windows")
	}
	dir := filepath.Join(t.TempDir(), "locked")
	check(t, os.Mkdir(dir, 0o500))
	wantRefusal(t, filepath.Join(dir, "a.db"), "permission denied")

	path := tempPath(t)
	check(t, open(t, path).Close())
	check(t, os.Chmod(path, 0o400))
	wantRefusal(t, path, "readonly")
}

func TestOtherFilesAreRefusedAndLeftAsTheyWere(t *testing.T) {
	const foreignWAL = "PRAGMA journal_mode = WAL; CREATE TABLE orders (id)"
	text := func(s string) func(*testing.T, string) {
		return func(t *testing.T, path string) { check(t, os.WriteFile(path, []byte(s), 0o600)) }
	}
	database := func(script string) func(*testing.T, string) {
		return func(t *testing.T, path string) { check(t, rawDB(t, path, script).Close()) }
	}
	for _, c := range []struct {
		name, cause string
		make        func(t *testing.T, path string)
	}{
		{"one byte", "not a database", text("x")},
		{"text", "not a database", text(strings.Repeat("notes\n", 1000))},
		{"foreign", "another application", database("CREATE TABLE orders (id)")},
		{"foreign in WAL mode", "another application", database(foreignWAL)},
		{"foreign after a crash", "another application", func(t *testing.T, path string) {
			live := tempPath(t)
			rawDB(t, live, foreignWAL)
			text(string(read(t, live)))(t, path)
			text(string(read(t, live+"-wal")))(t, path+"-wal")
		}},
		{"newer", "version 2 is newer", func(t *testing.T, path string) {
			check(t, open(t, path).Close())
			database("UPDATE onceward_records_schema SET version = 2")(t, path)
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := tempPath(t)
			c.make(t, path)
			before, logBefore := read(t, path), size(path+"-wal")
			wantRefusal(t, path, c.cause)
			if !bytes.Equal(before, read(t, path)) || logBefore != size(path+"-wal") {
				t.Error("the file or its log changed")
			}
		})
	}
}

func TestOddPathsKeepTheirDataPrivately(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has neither these names nor these modes")
	}
	for _, name := range []string{"a?mode=memory", "a#b", "100%41", "a b é", ":memory:", "file:a"} {
		t.Chdir(t.TempDir())
		s := open(t, name)
		_, err := s.Swap(t.Context(), 0, record("k", 7))
		check(t, err)
		for _, suffix := range []string{"", "-wal", "-shm"} {
			info, err := os.Stat(name + suffix)
			check(t, err)
			if info.Mode() != 0o600 {
				t.Errorf("%s has mode %v", info.Name(), info.Mode())
			}
		}
		check(t, s.Close())
		if size(name+"-wal") >= 0 {
			t.Errorf("%s: Close left the log behind", name)
		}
		if rec, err := open(t, name).Get(t.Context(), "charge", "k"); err != nil || rec.Version != 7 {
			t.Errorf("%s: version %d, %v after reopening; want 7", name, rec.Version, err)
		}
	}
}
