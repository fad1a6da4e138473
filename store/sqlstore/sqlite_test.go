package sqlstore

import (
	"context"
	"errors"
	"hash/maphash"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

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
