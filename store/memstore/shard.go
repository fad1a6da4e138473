package memstore

import (
	"maps"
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
	names   map[string]map[string]*entry // by name, then key; under mu
	count   int                          // of entries; under mu
	removed int                          // since the maps were built; under mu
	sweeper *time.Timer                  // under mu
	due     time.Duration                // when sweeper fires, or zero if it is not set; under mu
}

func (sh *shard) get(name, key string) onceward.Record {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	now := sh.store.now()
	if e := sh.live(name, key, now); e != nil {
		return e.record(name, key, now)
	}
	return onceward.Record{}
}

// swap fails only for want of room, and then has written nothing.
func (sh *shard) swap(old uint64, rec *onceward.Record) (onceward.Record, error) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	s := sh.store
	now := s.now()
	e := sh.live(rec.Name, rec.Key, now)
	switch {
	case e == nil && old != 0:
		return onceward.Record{}, nil
	case e == nil:
		if err := s.room.take(cost(rec.Name, rec.Key, len(rec.Data))); err != nil {
			return onceward.Record{}, err
		}
		e = sh.insert(rec.Name, rec.Key)
	case e.version() != old:
		return e.record(rec.Name, rec.Key, now), nil
	default:
		s.room.resize(len(rec.Data) - len(e.data()))
	}
	*e = newEntry(rec, now)
	sh.expect(e.expiry(), now)
	if s.queue != nil {
		s.queue.written(rec.Name, rec.Key, e)
	}
	stored := *rec
	stored.Age = 0
	return stored, nil
}

func (sh *shard) delete(name, key string, version uint64) bool {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	e := sh.live(name, key, sh.store.now())
	if e == nil || e.version() != version {
		return false
	}
	sh.remove(name, key, e)
	sh.compact()
	return true
}

func (sh *shard) appendMatches(page []onceward.Record, q onceward.Query) []onceward.Record {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	now := sh.store.now()
	for name, keys := range sh.names {
		if q.Name != "" && q.Name != name {
			continue
		}
		for key, e := range keys {
			if (e.unfinished() || !q.Unfinished) && strings.HasPrefix(key, q.KeyPrefix) && now < e.expiry() {
				page = append(page, e.record(name, key, now))
			}
		}
	}
	return page
}

// The methods below are called under mu.

// live returns the entry, or nil. It removes one that has expired.
func (sh *shard) live(name, key string, now time.Duration) *entry {
	e := sh.names[name][key]
	if e != nil && e.expiry() <= now {
		sh.remove(name, key, e)
		return nil
	}
	return e
}

// insert copies the name and key, which may be slices of a much larger string.
func (sh *shard) insert(name, key string) *entry {
	if sh.names == nil {
		sh.names = map[string]map[string]*entry{}
	}
	keys := sh.names[name]
	if keys == nil {
		keys = map[string]*entry{}
		sh.names[strings.Clone(name)] = keys
	}
	e := new(entry)
	keys[strings.Clone(key)] = e
	sh.count++
	return e
}

func (sh *shard) remove(name, key string, e *entry) {
	keys := sh.names[name]
	delete(keys, key)
	if len(keys) == 0 {
		delete(sh.names, name)
	}
	sh.count--
	sh.removed++
	sh.store.room.free(cost(name, key, len(e.data())))
	if q := sh.store.queue; q != nil {
		q.forget(e)
	}
}

// compact rebuilds the maps, which never shrink by themselves. It waits until
// more entries have gone than are left, so that each removal pays for one copy.
func (sh *shard) compact() {
	if sh.removed <= sh.count {
		return
	}
	names := make(map[string]map[string]*entry, len(sh.names))
	for name, keys := range sh.names {
		names[name] = make(map[string]*entry, len(keys))
		maps.Copy(names[name], keys) // maps.Clone would keep the old capacity
	}
	sh.names, sh.removed = names, 0
}
