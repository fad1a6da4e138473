package memstore

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward"
)

// A shard holds the records whose name and key hash to it.
type shard struct {
	store   *Store
	soonest atomic.Int64 // no entry expires before this time; written under mu

	mu      sync.Mutex
	entries table         // under mu
	sweeper *time.Timer   // under mu
	due     time.Duration // when sweeper fires, or zero if it is not set; under mu
}

func (sh *shard) get(i id) onceward.Record {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	now := sh.store.now()
	if e := sh.live(i, now); e != nil {
		return e.record(i.name, i.key, now)
	}
	return onceward.Record{}
}

// swap leaves the record that is now stored in rec. It fails only for want of
// room, and then has changed nothing.
func (sh *shard) swap(i id, old uint64, rec *onceward.Record) error {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	s := sh.store
	now := s.now()
	var next entry
	switch e := sh.live(i, now); {
	case e == nil && old != 0:
		*rec = onceward.Record{}
		return nil
	case e == nil:
		if err := s.room.take(cost(rec)); err != nil {
			return err
		}
		next = newEntry(i.hash, rec, now)
		sh.entries.add(next)
	case e.version() != old:
		*rec = e.record(i.name, i.key, now)
		return nil
	default:
		next = newEntry(i.hash, rec, now)
		s.room.resize(next.cost() - e.cost())
		*e = next
	}
	sh.expect(next.expiry(), now)
	if s.queue != nil {
		s.queue.written(&next)
	}
	rec.Age = 0
	return nil
}

func (sh *shard) delete(i id, version uint64) bool {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	e := sh.live(i, sh.store.now())
	if e == nil || e.version() != version {
		return false
	}
	sh.remove(e)
	return true
}

func (sh *shard) appendMatches(page []onceward.Record, q onceward.Query) []onceward.Record {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	now := sh.store.now()
	for e := range sh.entries.all() {
		i := e.id()
		if (q.Name == "" || q.Name == i.name) && (e.unfinished() || !q.Unfinished) && strings.HasPrefix(i.key, q.KeyPrefix) && now < e.expiry() {
			// Without the copies, a key that the caller keeps would keep its data too.
			page = append(page, e.record(strings.Clone(i.name), strings.Clone(i.key), now))
		}
	}
	return page
}

// The methods below are called under mu.

// live returns the entry, or nil. It removes one that has expired.
func (sh *shard) live(i id, now time.Duration) *entry {
	e := sh.entries.find(i)
	if e != nil && e.expiry() <= now {
		sh.remove(e)
		return nil
	}
	return e
}

func (sh *shard) remove(e *entry) {
	sh.release(e)
	sh.entries.remove(e)
}

// release gives back what an entry holds outside the table.
func (sh *shard) release(e *entry) {
	sh.store.room.free(e.cost())
	if q := sh.store.queue; q != nil {
		q.forget(e)
	}
}
