package memstore

import (
	"container/list"
	"sync"
)

// Evict makes a full store drop finished records, the one written longest ago
// first, to make room for new keys. The action of a dropped key can happen a
// second time. Calls that are running or in doubt are never dropped, so a store
// full of those still refuses.
//
// Keeping the order takes a lock that all writers share, and memory for each key
// that [MaxBytes] does not count.
func Evict() Option {
	return func(s *Store) { s.queue = &queue{places: map[id]*list.Element{}} }
}

// A queue holds the finished entries in the order of their last writes. Its lock
// is taken after a shard's.
type queue struct {
	mu     sync.Mutex
	order  list.List            // of *id; under mu
	places map[id]*list.Element // under mu
}

func (q *queue) written(e *entry) {
	q.forget(e)
	if e.unfinished() {
		return
	}
	i := e.id()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.places[i] = q.order.PushBack(&i)
}

func (q *queue) forget(e *entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if place, ok := q.places[e.id()]; ok {
		q.order.Remove(place)
		delete(q.places, e.id())
	}
}

// oldest returns a pointer that stands for one write of a record, or nil.
func (q *queue) oldest() *id {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.order.Len() == 0 {
		return nil
	}
	return q.order.Front().Value.(*id)
}

// evictOldest returns false if there is no finished record.
func (s *Store) evictOldest() bool {
	oldest := s.queue.oldest()
	if oldest == nil {
		return false
	}
	sh := s.shardOf(*oldest)
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if s.queue.oldest() == oldest { // or else it was rewritten or removed while no lock was held
		sh.remove(sh.entries.find(*oldest))
	}
	return true
}
