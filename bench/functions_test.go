package bench

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/memstore"
)

type order struct {
	ID       int
	Customer string
	Cents    int64
}

type receipt struct {
	Order int
	Paid  bool
}

type payFunc = func(context.Context, order) (receipt, error)

func pay(_ context.Context, o order) (receipt, error) { return receipt{o.ID, true}, nil }

func wrapped(b *testing.B) payFunc {
	g, err := onceward.New(memstore.New())
	check(b, err)
	fn, err := onceward.Wrap(g, "pay", pay)
	check(b, err)
	return fn
}

// shardedMap is what one would write by hand: it runs the work under its shard's
// lock, and keeps the result in the form that keep gives it.
func shardedMap[K any](keep func(receipt) (K, error), restore func(K) (receipt, error)) payFunc {
	var shards [256]struct {
		sync.Mutex
		results map[[sha256.Size]byte]K
	}
	for i := range shards {
		shards[i].results = map[[sha256.Size]byte]K{}
	}
	return func(ctx context.Context, o order) (receipt, error) {
		data, err := json.Marshal(o)
		if err != nil {
			return receipt{}, err
		}
		key := sha256.Sum256(data)
		shard := &shards[key[0]]
		shard.Lock()
		defer shard.Unlock()
		if kept, ok := shard.results[key]; ok {
			return restore(kept)
		}
		r, err := pay(ctx, o)
		if err == nil {
			shard.results[key], err = keep(r)
		}
		return r, err
	}
}

func mapOfValues(*testing.B) payFunc {
	same := func(r receipt) (receipt, error) { return r, nil }
	return shardedMap(same, same)
}

// mapOfJSON shares no memory with its callers, like Wrap.
func mapOfJSON(*testing.B) payFunc {
	return shardedMap(
		func(r receipt) ([]byte, error) { return json.Marshal(r) },
		func(data []byte) (r receipt, err error) {
			err = json.Unmarshal(data, &r)
			return r, err
		})
}

func payOrders(b *testing.B, fn payFunc, n int) time.Duration {
	start := time.Now()
	for id := range n {
		if r, err := fn(b.Context(), order{id, "ada@example.com", 1999}); err != nil || r.Order != id {
			b.Fatalf("order %d: %v, %v", id, r, err)
		}
	}
	return time.Since(start)
}

func BenchmarkWrap(b *testing.B) {
	b.Run("peer=values", func(b *testing.B) { compareWrap(b, mapOfValues) })
	b.Run("peer=JSON", func(b *testing.B) { compareWrap(b, mapOfJSON) })
}

// compareWrap has each side in turn fill an empty store and then replay it.
func compareWrap(b *testing.B, peer func(*testing.B) payFunc) {
	const keys = 100_000
	sides := []func(*testing.B) payFunc{wrapped, peer}
	var first, replay [2]time.Duration
	for b.Loop() {
		for _, side := range []int{0, 1, 1, 0} {
			runtime.GC() // neither side pays for the other's garbage
			fn := sides[side](b)
			first[side] += payOrders(b, fn, keys)
			replay[side] += payOrders(b, fn, keys)
		}
	}
	reportTimes(b, 2*keys*b.N, first, replay)
}

// BenchmarkWrapHeap reports the live heap for each of a million keys.
func BenchmarkWrapHeap(b *testing.B) {
	const keys = 1_000_000
	for b.Loop() {
		for name, side := range map[string]func(*testing.B) payFunc{"B/key": wrapped, "map-B/key": mapOfValues} {
			before := liveHeap()
			fn := side(b)
			payOrders(b, fn, keys)
			b.ReportMetric((liveHeap()-before)/keys, name)
			runtime.KeepAlive(fn)
		}
	}
	b.ReportMetric(0, "ns/op")
}

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // what sync.Pools and cleanups held goes in the second cycle
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
