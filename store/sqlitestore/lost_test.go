package sqlitestore_test

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/sqlitestore"
	"github.com/onceward/onceward/store/sqlstore"
)

func guard(t *testing.T, store onceward.Store, opts ...onceward.Option) *onceward.Guard {
	t.Helper()
	g, err := onceward.New(store, append(opts, onceward.Logger(nil))...)
	check(t, err)
	return g
}

// charge reports whether the work ran.
func charge(t *testing.T, g *onceward.Guard, key string, opts ...onceward.CallOption) (ran bool, err error) {
	_, err = onceward.Do(t.Context(), g, "charge", key, func(context.Context) (int, error) {
		ran = true
		return 1, nil
	}, opts...)
	return ran, err
}

func wantCharge(t *testing.T, g *onceward.Guard, key string, wantRun bool, wantErr error, opts ...onceward.CallOption) {
	t.Helper()
	if ran, err := charge(t, g, key, opts...); ran != wantRun || !errors.Is(err, wantErr) {
		t.Fatalf("%s: ran is %t, with the error %v; want %t, %v", key, ran, err, wantRun, wantErr)
	}
}

// logLines is a log that a test can wait for.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func (l logLines) await(t *testing.T, text string) (line string) {
	t.Helper()
	for timeout := time.After(time.Minute); !strings.Contains(line, text); {
		select {
		case line = <-l:
		case <-timeout:
			t.Fatalf("the log never said %q", text)
		}
	}
	return line
}

func openLogged(t *testing.T, path string) (*sqlitestore.Store, logLines) {
	t.Helper()
	log := make(logLines, 100)
	s, err := sqlitestore.OpenWith(t.Context(), path, sqlitestore.Logger(slog.New(slog.NewTextHandler(log, nil))))
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s, log
}

func needDeletableFiles(t *testing.T) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("Windows keeps an open file in its place")
	}
	t.Parallel()
}

func remove(t *testing.T, path string, suffixes ...string) {
	t.Helper()
	for _, suffix := range suffixes {
		check(t, os.Remove(path+suffix))
	}
}

func TestNothingRunsOnceAFileHasLeftItsPath(t *testing.T) {
	needDeletableFiles(t)
	for name, lose := range map[string]func(t *testing.T, path string){
		"all deleted":   func(t *testing.T, path string) { remove(t, path, "", "-wal", "-shm") },
		"file deleted":  func(t *testing.T, path string) { remove(t, path, "") },
		"log deleted":   func(t *testing.T, path string) { remove(t, path, "-wal") },
		"index deleted": func(t *testing.T, path string) { remove(t, path, "-shm") },
		"folder moved":  func(t *testing.T, path string) { check(t, os.Rename(filepath.Dir(path), filepath.Dir(path)+"-old")) },
		"log replaced": func(t *testing.T, path string) {
			check(t, os.WriteFile(path+"-new", nil, 0o600))
			check(t, os.Rename(path+"-new", path+"-wal"))
		},
		"replaced": func(t *testing.T, path string) {
			remove(t, path, "", "-wal", "-shm")
			open(t, path)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := tempPath(t)
			s, log := openLogged(t, path)
			g := guard(t, s)
			wantCharge(t, g, "before", true, nil)
			check(t, g.Ready(t.Context()))

			lose(t, path)
			wantCharge(t, g, "after", false, onceward.ErrUnavailable)
			wantCharge(t, g, "after", false, onceward.ErrUnavailable, onceward.InTx())
			if ran, _ := charge(t, g, "before"); ran {
				t.Error("a key that was done ran again")
			}
			if err := g.Ready(t.Context()); !errors.Is(err, onceward.ErrUnavailable) {
				t.Errorf("Ready gave %v", err)
			}
			if err := s.DB().PingContext(t.Context()); err == nil {
				t.Error("a new connection was made")
			}
			if line := log.await(t, "lost a file"); !strings.Contains(line, "level=ERROR") || !strings.Contains(line, "onceward.db") {
				t.Errorf("logged %s", line)
			}
		})
	}
}

func TestServiceReturnsWithTheFolder(t *testing.T) {
	needDeletableFiles(t)
	path := tempPath(t)
	s, log := openLogged(t, path)
	g, dir := guard(t, s), filepath.Dir(path)
	wantCharge(t, g, "before", true, nil)
	check(t, os.Rename(dir, dir+"-old"))
	log.await(t, "lost a file")
	wantCharge(t, g, "before", false, nil)

	check(t, os.Rename(dir+"-old", dir))
	wantCharge(t, g, "before", false, nil)
	wantCharge(t, g, "after", true, nil)
	log.await(t, "are back")
}

func TestTheRecordsOfADeletedLogAreSavedInTheFile(t *testing.T) {
	needDeletableFiles(t)
	path, afterCrash := tempPath(t), tempPath(t)
	s, log := openLogged(t, path)
	wantCharge(t, guard(t, s), "k", true, nil)
	remove(t, path, "-wal")
	log.await(t, "lost a file")
	check(t, os.WriteFile(afterCrash, read(t, path), 0o600))
	wantCharge(t, guard(t, open(t, afterCrash)), "k", false, nil)
}

func TestATransactionDoesNotCommitToADeletedFile(t *testing.T) {
	needDeletableFiles(t)
	path := tempPath(t)
	s, _ := openLogged(t, path)
	_, err := sqlstore.DoTx(t.Context(), guard(t, s), "charge", "k", func(context.Context, *sql.Tx) (int, error) {
		remove(t, path, "", "-wal", "-shm")
		return 1, nil
	})
	if err == nil || !strings.Contains(err.Error(), "deleted or moved") {
		t.Errorf("got %v, want the loss of the file", err)
	}
}

func TestAnApplicationsDeletedDatabaseIsRefused(t *testing.T) {
	needDeletableFiles(t)
	path := tempPath(t)
	db := rawDB(t, path, "PRAGMA journal_mode = WAL")
	db.SetMaxOpenConns(1)
	s, err := sqlstore.New(t.Context(), db, sqlstore.SQLite, sqlstore.Logger(slog.New(slog.DiscardHandler)))
	check(t, err)
	defer s.Close()
	g := guard(t, s)
	wantCharge(t, g, "before", true, nil)
	remove(t, path, "")
	wantCharge(t, g, "after", false, onceward.ErrUnavailable)
}
