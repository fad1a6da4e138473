package memstore_test

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/memstore"
)

type record = onceward.Record

// put writes rec over whatever its key holds.
func put(t *testing.T, s *memstore.Store, rec record) error {
	rec.Name, rec.Version = "n", max(rand.Uint64(), 1)
	for old := uint64(0); ; {
		stored, err := s.Swap(t.Context(), old, rec)
		if err != nil || stored.Version == rec.Version {
			return err
		}
		old = stored.Version
	}
}

func mustPut(t *testing.T, s *memstore.Store, recs ...record) {
	t.Helper()
	for _, rec := range recs {
		if err := put(t, s, rec); err != nil {
			t.Fatal(err)
		}
	}
}

// wantHeld checks which of the keys "a" to "z" are live.
func wantHeld(t *testing.T, s *memstore.Store, want string) {
	t.Helper()
	var got strings.Builder
	for key := 'a'; key <= 'z'; key++ {
		rec, err := s.Get(t.Context(), "n", string(key))
		if err != nil {
			t.Fatal(err)
		}
		got.WriteString(rec.Key)
	}
	if got.String() != want {
		t.Errorf("the store holds %q, want %q", got.String(), want)
	}
}

func TestAFullStoreRefusesOnlyNewKeys(t *testing.T) {
	for limit, opt := range map[string]memstore.Option{"MaxKeys is 2": memstore.MaxKeys(2), "MaxBytes is 300": memstore.MaxBytes(300)} {
		s := memstore.New(opt)
		mustPut(t, s, record{Key: "a"}, record{Key: "b"})
		err := put(t, s, record{Key: "c"})
		if !errors.Is(err, memstore.ErrFull) || !strings.Contains(err.Error(), limit) {
			t.Errorf("got %v, want ErrFull that says %q", err, limit)
		}
		if inner := errors.Unwrap(err); !errors.Is(err, onceward.NotDone(inner)) {
			t.Errorf("%v is not marked NotDone", err)
		}
		mustPut(t, s, record{Key: "a", Data: make([]byte, 1000)})
		wantHeld(t, s, "ab")

		a, _ := s.Get(t.Context(), "n", "a")
		if _, err := s.Delete(t.Context(), "n", "a", a.Version); err != nil {
			t.Fatal(err)
		}
		mustPut(t, s, record{Key: "c"})
		wantHeld(t, s, "bc")
	}
}

func TestExpiredRecordsMakeRoomBeforeAnyIsRefusedOrEvicted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, s := range []*memstore.Store{memstore.New(memstore.MaxKeys(2)), memstore.New(memstore.MaxKeys(2), memstore.Evict())} {
			mustPut(t, s, record{Key: "a"}, record{Key: "b", TTL: time.Millisecond})
			time.Sleep(time.Millisecond) // too soon for the timer
			mustPut(t, s, record{Key: "c"})
			wantHeld(t, s, "ac")
		}
	})
}

func TestEvictionGoesByLastWriteAndSparesUnfinishedRecords(t *testing.T) {
	s := memstore.New(memstore.MaxKeys(4), memstore.Evict())
	mustPut(t, s, record{Key: "a"}, record{Key: "b"}, record{Key: "c"}, record{Key: "d"})
	mustPut(t, s, record{Key: "a", Unfinished: true}, record{Key: "b"})
	for _, step := range [][2]string{{"e", "abde"}, {"f", "abef"}, {"g", "aefg"}} {
		mustPut(t, s, record{Key: step[0], Unfinished: true})
		wantHeld(t, s, step[1])
	}
	if err := put(t, s, record{Key: "h"}); !errors.Is(err, memstore.ErrFull) {
		t.Errorf("a store full of unfinished records gave %v, want ErrFull", err)
	}
	mustPut(t, s, record{Key: "f"}, record{Key: "h"})
	wantHeld(t, s, "aegh")
}

func TestARecordThatCanNeverFitEvictsNothing(t *testing.T) {
	s := memstore.New(memstore.MaxBytes(1000), memstore.Evict())
	mustPut(t, s, record{Key: "a"})
	if err := put(t, s, record{Key: "b", Data: make([]byte, 1000)}); !errors.Is(err, memstore.ErrFull) {
		t.Errorf("got %v, want ErrFull", err)
	}
	wantHeld(t, s, "a")
}

func TestConcurrentWritersNeitherPassTheLimitNorFailUnderEvict(t *testing.T) {
	const limit = 50
	s := memstore.New(memstore.MaxKeys(limit), memstore.Evict())
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for i := range 500 {
				if err := put(t, s, record{Key: strconv.Itoa(i % 200)}); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
	if page, _, err := s.List(t.Context(), onceward.Query{}, ""); err != nil || len(page) == 0 || len(page) > limit {
		t.Errorf("listed %d records, %v; want 1 to %d", len(page), err, limit)
	}
}

func TestAForeignCursorIsRefused(t *testing.T) {
	for _, cursor := range []string{"x", "-1", "256"} {
		if _, _, err := memstore.New().List(t.Context(), onceward.Query{}, cursor); err == nil {
			t.Errorf("the cursor %q was accepted", cursor)
		}
	}
}
