package memstore

import (
	"container/list"
	"strings"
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
	return func(s *Store) { s.queue = &queue{places: map[*entry]*list.Element{}} }
}

// A queue holds the finished entries in the order of their last writes. Its lock
// is taken after a shard's.
type queue struct {
	mu     sync.Mutex
	order  list.List                // of *candidate; under mu
	places map[*entry]*list.Element // under mu
}

// A candidate stands for one write of an entry.
type candidate struct {
	name, key string
	entry     *entry
}

func (q *queue) written(name, key string, e *entry) {
	q.forget(e)
	if e.unfinished() {
		return
	}
	c := &candidate{strings.Clone(name), strings.Clone(key), e}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.places[e] = q.order.PushBack(c)
}

func (q *queue) forget(e *entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if place, ok := q.places[e]; ok {
		q.order.Remove(place)
		delete(q.places, e)
	}
}

func (q *queue) oldest() *candidate {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.order.Len() == 0 {
		return nil
	}
	return q.order.Front().Value.(*candidate)
}

// evictOldest returns false if there is no finished record.
func (s *Store) evictOldest() bool {
	c := s.queue.oldest()
	if c == nil {
		return false
	}
	sh := s.shardOf(c.name, c.key)
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if s.queue.oldest() == c { // or else it was rewritten or removed while no lock was held
		sh.remove(c.name, c.key, c.entry)
		sh.compact()
	}
	return true
}
