package memstore_test

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/onceward/onceward/store/memstore"
)

func heapBytes() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMemoryComesBackWithNoFurtherCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, empty := memstore.New(), heapBytes()
		for i := range 50_000 {
			rec := record{Key: strconv.Itoa(i), TTL: time.Duration(1+i%3) * time.Minute}
			if i%50 == 0 {
				rec.TTL = 0 // a survivor keeps its shard's map in use
			}
			mustPut(t, s, rec)
		}
		full := heapBytes() - empty
		time.Sleep(4 * time.Minute)
		if left := heapBytes() - empty; left > full/8 {
			t.Errorf("%d of %d bytes are still held after 98%% of the keys expired", left, full)
		}
		runtime.KeepAlive(s)
	})
}

func TestAnAbandonedStoreIsCollected(t *testing.T) {
	s := memstore.New()
	mustPut(t, s, record{Key: "a", TTL: time.Hour})
	ref := weak.Make(s)
	runtime.GC()
	if ref.Value() != nil {
		t.Error("the store is still reachable")
	}
}

func TestARewriteAllocatesOnlyItsData(t *testing.T) {
	s, rec := memstore.New(), record{Name: "n", Key: "k", Data: make([]byte, 20), TTL: time.Hour}
	allocs := testing.AllocsPerRun(100, func() {
		rec.Version++
		if stored, err := s.Swap(t.Context(), rec.Version-1, rec); err != nil || stored.Version != rec.Version {
			t.Fatal(stored, err)
		}
	})
	if allocs > 1 {
		t.Errorf("a rewrite made %v allocations, want 1", allocs)
	}
}

func BenchmarkMillionKeys(b *testing.B) {
	const keys = 1_000_000
	for b.Loop() {
		s, empty := memstore.New(), heapBytes()
		rec := record{Name: "charge", Version: 1, Data: make([]byte, 20), TTL: time.Hour}
		for i := range keys {
			rec.Key = fmt.Sprintf("%043d", i)
			if _, err := s.Swap(b.Context(), 0, rec); err != nil {
				b.Fatal(err)
			}
		}
		b.ReportMetric(float64(heapBytes()-empty)/keys, "heap-B/key")
		runtime.KeepAlive(s)
	}
}
