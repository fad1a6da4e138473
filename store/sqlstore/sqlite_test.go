package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/maphash"
	"log/slog"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"modernc.org/sqlite"

	"github.com/onceward/onceward"
)

func TestAReplayDoesNotWaitForTheWriter(t *testing.T) {
	s := open(t)
	other, err := New(t.Context(), s.db, SQLite)
	check(t, err)
	_, err = other.Swap(t.Context(), 0, record("theirs", 1))
	check(t, err)
	check(t, other.Close())
	_, err = s.Swap(t.Context(), 0, record("ours", 1))
	check(t, err)

	_, tx, err := s.SwapTx(t.Context(), 0, record("open", 1))
	check(t, err)
	defer func() { check(t, tx.Rollback()) }()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	for _, key := range []string{"ours", "theirs"} {
		if got, err := s.Swap(ctx, 0, record(key, 2)); err != nil || got.Version != 1 {
			t.Errorf("%s: got version %d, %v; want the first", key, got.Version, err)
		}
	}
}

func TestAWriteToAFullDatabaseIsNotDone(t *testing.T) {
	s := open(t)
	s.db.SetMaxOpenConns(1) // the limit is one connection's
	_, err := s.db.ExecContext(t.Context(), "PRAGMA max_page_count = 20")
	check(t, err)
	rec := record("k", 1)
	rec.Data = make([]byte, 1<<20)
	_, err = s.Swap(t.Context(), 0, rec)
	if !isFull(err) || !sameType(errors.Unwrap(err), onceward.NotDone(err)) {
		t.Fatalf("got %#v, want a full database marked NotDone", err)
	}
}

func TestCommitsThatAreNotSyncedArePointedOut(t *testing.T) {
	for setting, warns := range map[string]bool{"OFF": true, "NORMAL": true, "FULL": false} {
		db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "app.db")+"?_pragma=journal_mode(WAL)&_pragma=synchronous("+setting+")")
		check(t, err)
		var log strings.Builder
		s, err := New(t.Context(), db, SQLite, Logger(slog.New(slog.NewTextHandler(&log, nil))))
		check(t, err)
		check(t, errors.Join(s.Close(), db.Close()))
		if strings.Contains(log.String(), "set synchronous to FULL") != warns {
			t.Errorf("%s: logged %q", setting, &log)
		}
	}
}

func TestOnlyAFloodOfNewKeysGoesUnread(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, keys := &scout{seed: maphash.MakeSeed()}, 0
		readsOfNew := func(n int, pause time.Duration) (reads int) {
			for range n {
				time.Sleep(pause)
				keys++
				if read, _ := s.visit(id{"charge", strconv.Itoa(keys)}); read {
					reads++
				}
			}
			return reads
		}
		if reads := readsOfNew(1000, scoutPace); reads != 1000 {
			t.Errorf("read %d of 1000 keys at a quiet time", reads)
		}
		if reads := readsOfNew(10_000, 0); reads > 2*scoutBurst {
			t.Errorf("read %d of a flood", reads)
		}
		if reads := readsOfNew(1000, scoutPace/2); reads != 0 {
			t.Errorf("read %d as the flood went on", reads)
		}
		if read, _ := s.visit(id{"charge", strconv.Itoa(keys)}); !read {
			t.Error("a retry in a flood was not read")
		}
		s.surprised()
		if reads := readsOfNew(1000, 0); reads != 1000 {
			t.Errorf("read %d of 1000 keys after an old one", reads)
		}
		time.Sleep(scoutAlert)
		if reads := readsOfNew(10_000, 0); reads > 2*scoutBurst {
			t.Errorf("read %d of a later flood", reads)
		}
	})
}

func TestOnlyAQuietStoreCheckpointsEarly(t *testing.T) {
	for name, c := range map[string]struct {
		idle         time.Duration
		writes, want int
	}{
		"quiet":          {3 * time.Millisecond, 1, 3},
		"no time spare":  {time.Millisecond / 2, 1, 0},
		"shared commits": {3 * time.Millisecond, 20, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			var l lull
			checkpoints := 0
			for range 3 * lullCommits {
				time.Sleep(c.idle)
				began := time.Now()
				time.Sleep(time.Millisecond)
				if l.due(began, c.writes) {
					checkpoints++
				}
			}
			if checkpoints != c.want {
				t.Errorf("%s: %d checkpoints, want %d", name, checkpoints, c.want)
			}
		})
	}
}

// pagesRead is how many pages the store's one connection has looked at since the last call.
func pagesRead(t *testing.T, s *Store) (pages int) {
	conn, err := s.db.Conn(t.Context())
	check(t, err)
	defer conn.Close()
	check(t, conn.Raw(func(c any) error {
		hits, _, hitsErr := c.(sqlite.DBStatus).Status(sqlite.DBStatusCacheHit, true)
		misses, _, missesErr := c.(sqlite.DBStatus).Status(sqlite.DBStatusCacheMiss, true)
		pages = hits + misses
		return errors.Join(hitsErr, missesErr)
	}))
	return pages
}

// insertRows adds a row for each i below n. name and key are SQL, over i.
func insertRows(t *testing.T, s *Store, n int, name, key string) {
	_, err := s.db.ExecContext(t.Context(), `WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < ?)
		INSERT INTO onceward_records SELECT CAST(`+name+` AS BLOB), CAST(`+key+` AS BLOB), 1, 0, 0, 0, NULL, x'' FROM n`, n)
	check(t, err)
}

func listAll(t *testing.T, s *Store, q onceward.Query) (ids []id) {
	for cursor, more := "", true; more; more = cursor != "" {
		page, next, err := s.List(t.Context(), q, cursor)
		check(t, err)
		for _, rec := range page {
			ids = append(ids, id{rec.Name, rec.Key})
		}
		cursor = next
	}
	return ids
}

func TestFindingAKeyUnderAnyNameReadsAFewPagesForEachName(t *testing.T) {
	const names = 3
	s := open(t)
	s.db.SetMaxOpenConns(1)
	insertRows(t, s, 5000*names, "'op' || (i % 3)", "format('%0100d', i / 3)")
	pagesRead(t, s)
	found := listAll(t, s, onceward.Query{KeyPrefix: fmt.Sprintf("%0100d", 2500)})
	if pages := pagesRead(t, s); len(found) != names || pages == 0 || pages > 20*names {
		t.Errorf("read %d pages to find %d records", pages, len(found))
	}
}

func TestAPrefixIsListedWholeAcrossNamesAndPages(t *testing.T) {
	s := open(t)
	insertRows(t, s, 3*pageNames, "'empty' || i", "'other'")
	insertRows(t, s, 3*pageRecords, "'few' || (i % 100)", "'k' || i")
	insertRows(t, s, 3*pageRecords, "'many' || iif(i % 2, x'00', '')", "'k' || i")
	insertRows(t, s, 2, "'many'", "iif(i, 'a', 'z')")
	want := slices.DeleteFunc(listAll(t, s, onceward.Query{}), func(i id) bool { return i.key[0] != 'k' })
	if got := listAll(t, s, onceward.Query{KeyPrefix: "k"}); len(want) != 6*pageRecords || !slices.Equal(got, want) {
		t.Errorf("listed %d records, want the %d of a full listing, in order", len(got), len(want))
	}
}
