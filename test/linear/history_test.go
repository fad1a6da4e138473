package linear_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/onceward/onceward"
)

// Checking costs exponential time in what overlaps, so histories are many and short.
const (
	keys         = 24
	keysAtOnce   = 2 // so that a store's batches mix keys
	clients      = 6
	opsPerClient = 8
	name         = "linear"
)

// A history is every operation on one key.
type history struct {
	key      string
	clock    atomic.Int64
	versions atomic.Uint64

	mu  sync.Mutex
	ops []porcupine.Operation // under mu
}

// record has clients contend for each key through all the handles. One client
// calls disturb while the others are at work.
func record(t *testing.T, handles []onceward.Store, disturb func(round int)) []*history {
	var histories []*history
	for len(histories) < keys {
		var running sync.WaitGroup
		for range keysAtOnce {
			n := len(histories)
			h := &history{key: strconv.Itoa(n)}
			histories = append(histories, h)
			for id := range clients {
				running.Go(func() {
					random := rand.New(rand.NewPCG(uint64(n), uint64(id)))
					var seen uint64
					for i := range opsPerClient {
						if id == 0 && i == n%opsPerClient {
							disturb(n / keysAtOnce)
						}
						seen = h.perform(t, id, handles[id%len(handles)], h.choose(random, seen))
					}
				})
			}
		}
		running.Wait()
	}
	return histories
}

// choose bases writes on the version that the client saw last, so that many win.
func (h *history) choose(random *rand.Rand, seen uint64) request {
	switch n := random.IntN(4); {
	case n == 0:
		return request{method: get}
	case n == 1 && seen != 0:
		return request{method: remove, old: seen}
	default:
		return request{method: swap, old: seen, new: h.versions.Add(1)}
	}
}

// perform returns the version that the store showed, if any.
func (h *history) perform(t *testing.T, client int, store onceward.Store, req request) uint64 {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	var (
		got reply
		rec onceward.Record
		err error
	)
	op := porcupine.Operation{ClientId: client, Input: req, Call: h.clock.Add(1)}
	switch req.method {
	case get:
		rec, err = store.Get(ctx, name, h.key)
	case swap:
		rec, err = store.Swap(ctx, req.old, onceward.Record{
			Name: name, Key: h.key, Version: req.new, Data: h.data(req.new), Unfinished: req.new%2 == 0,
		})
	case remove:
		got.deleted, err = store.Delete(ctx, name, h.key, req.old)
	}
	op.Return, got.version = h.clock.Add(1), rec.Version

	switch {
	case err != nil && (req.method == get || certainlyNotDone(err)):
		return 0 // if such a write did land, the version that it left has no author
	case err != nil:
		op.Return, got = never, reply{unknown: true}
	case rec.Version != 0 && !slices.Equal(rec.Data, h.data(rec.Version)):
		t.Errorf("version %d of key %s came with the data %q", rec.Version, h.key, rec.Data)
	}
	op.Output = got
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ops = append(h.ops, op)
	return got.version
}

func (h *history) data(version uint64) []byte { return fmt.Appendf(nil, "%s/%d", h.key, version) }

func (h *history) check() porcupine.CheckResult {
	return porcupine.CheckOperationsTimeout(register, h.ops, time.Minute)
}

func (h *history) String() string {
	var lines []string
	for _, op := range slices.SortedFunc(slices.Values(h.ops), func(a, b porcupine.Operation) int { return cmp.Compare(a.Call, b.Call) }) {
		lines = append(lines, describe(op))
	}
	return strings.Join(lines, "\n")
}

// certainlyNotDone reports whether err is marked [onceward.NotDone]. Once a
// context has ended, Classify takes any other error for doubt.
func certainlyNotDone(err error) bool {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	return onceward.Classify(ended, err) == onceward.StateAbsent
}
