package oncehttp

import (
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/onceward/onceward/oncehttp/internal/spool"
)

// maxSizes keeps the table to about two megabytes.
const maxSizes = 50_000

// resultSizes remembers which keys have large results. A store tells the size of
// a result only by handing it over, which is too late to wait for room.
type resultSizes struct {
	seed maphash.Seed
	used atomic.Bool // lets a request skip mu until some result has been large

	mu    sync.RWMutex
	byKey map[uint64]int64 // under mu
}

func newResultSizes() *resultSizes {
	return &resultSizes{seed: maphash.MakeSeed(), byKey: map[uint64]int64{}}
}

func (s *resultSizes) id(name, key string) uint64 {
	return maphash.Comparable(s.seed, [2]string{name, key})
}

// get returns zero for a result that is small, or not known.
func (s *resultSizes) get(id uint64) int64 {
	if !s.used.Load() {
		return 0
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byKey[id]
}

func (s *resultSizes) set(id uint64, size int) {
	if size <= spool.Allowance && s.get(id) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byKey, id)
	if size <= spool.Allowance {
		return
	}
	for other := range s.byKey { // any other makes way
		if len(s.byKey) < maxSizes {
			break
		}
		delete(s.byKey, other)
	}
	s.byKey[id] = int64(size)
	s.used.Store(true)
}
