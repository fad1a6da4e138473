package memstore

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/onceward/onceward"
)

// ErrFull means that a new key was refused at [MaxBytes] or [MaxKeys].
var ErrFull = errors.New("memstore: full")

const (
	defaultMaxBytes = 1 << 30
	// overhead is about what an entry and its place in a table take.
	overhead = 112
)

// MaxBytes limits the size of the store, where a record counts as its name, key
// and data, and about 100 bytes more. The default is 1 GiB, and zero or less is
// no limit.
//
// Only new keys are refused. A call that has begun can always record its result,
// so the store can pass the limit by the results of the calls then running.
func MaxBytes(n int64) Option { return func(s *Store) { s.room.bytes.limit = n } }

// MaxKeys limits the number of records. Zero or less, the default, is no limit.
func MaxKeys(n int) Option { return func(s *Store) { s.room.keys.limit = int64(n) } }

func cost(rec *onceward.Record) int64 {
	return int64(overhead + len(rec.Name) + len(rec.Key) + len(rec.Data))
}

// room counts what all the shards hold.
type room struct{ keys, bytes quota }

// take reserves room for a new record.
func (r *room) take(size int64) error {
	if !r.keys.take(1) {
		return fmt.Errorf("%w: MaxKeys is %d; raise it, or set a shorter TTL", ErrFull, r.keys.limit)
	}
	if !r.bytes.take(size) {
		r.keys.add(-1)
		return fmt.Errorf("%w: %d more bytes do not fit, as MaxBytes is %d; raise it, or set a shorter TTL",
			ErrFull, size, r.bytes.limit)
	}
	return nil
}

func (r *room) fits(size int64) bool {
	return r.keys.allows(r.keys.used.Load()+1) && r.bytes.allows(r.bytes.used.Load()+size)
}

func (r *room) resize(by int64) { r.bytes.add(by) }

func (r *room) free(size int64) {
	r.keys.add(-1)
	r.bytes.add(-size)
}

// A quota counts only if it has a limit, which spares the cores a shared write.
type quota struct {
	limit int64
	used  atomic.Int64
}

func (q *quota) allows(total int64) bool { return q.limit <= 0 || total <= q.limit }

func (q *quota) add(n int64) {
	if q.limit > 0 {
		q.used.Add(n)
	}
}

func (q *quota) take(n int64) bool {
	for q.limit > 0 {
		used := q.used.Load()
		if used+n > q.limit {
			return false
		}
		if q.used.CompareAndSwap(used, used+n) {
			break
		}
	}
	return true
}

// makeRoom removes expired records, and then under [Evict] live ones, until a
// new record fits. It reports whether it does. The caller holds no lock.
func (s *Store) makeRoom(size int64) bool {
	if !s.room.bytes.allows(size) {
		return false
	}
	now := int64(s.now())
	for i := range s.shards {
		if sh := &s.shards[i]; sh.soonest.Load() <= now {
			sh.sweep()
			if s.room.fits(size) {
				return true
			}
		}
	}
	for !s.room.fits(size) {
		if s.queue == nil || !s.evictOldest() {
			return false
		}
	}
	return true
}
