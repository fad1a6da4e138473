// Package mapstore shows the least that an [onceward.Store] must do. It is for
// reading: it has no bound and never reclaims expired records, as memstore does.
package mapstore

import (
	"bytes"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/onceward/onceward"
)

// A Store keeps records in a map. The zero Store is empty and ready.
type Store struct {
	mu   sync.Mutex
	rows map[id]row // owned by mu
}

// Name and key stay apart, since either may hold any separator.
type id struct{ name, key string }

type row struct {
	rec     onceward.Record
	written time.Time
}

// live returns a copy of the record, or the zero Record if it is absent or expired.
func (s *Store) live(i id) onceward.Record {
	r, ok := s.rows[i]
	rec := r.rec
	rec.Age = time.Since(r.written)
	if !ok || (rec.TTL > 0 && rec.Age >= rec.TTL) {
		return onceward.Record{}
	}
	rec.Data = bytes.Clone(rec.Data)
	return rec
}

// Get implements [onceward.Store].
func (s *Store) Get(_ context.Context, name, key string) (onceward.Record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.live(id{name, key}), nil
}

// Swap implements [onceward.Store]. The lock makes the check and the write one step.
func (s *Store) Swap(_ context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := id{rec.Name, rec.Key}
	if stored := s.live(i); stored.Version != old {
		return stored, nil
	}
	if s.rows == nil {
		s.rows = map[id]row{}
	}
	rec.Age = 0
	kept := rec
	kept.Data = bytes.Clone(rec.Data)
	s.rows[i] = row{kept, time.Now()}
	return rec, nil
}

// Delete implements [onceward.Store].
func (s *Store) Delete(_ context.Context, name, key string, version uint64) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := id{name, key}
	if version == 0 || s.live(i).Version != version {
		return false, nil
	}
	delete(s.rows, i)
	return true, nil
}

// List implements [onceward.Store], with everything in one page.
func (s *Store) List(_ context.Context, q onceward.Query, _ string) ([]onceward.Record, string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var page []onceward.Record
	for i := range s.rows {
		if (q.Name != "" && i.name != q.Name) || !strings.HasPrefix(i.key, q.KeyPrefix) {
			continue
		}
		if rec := s.live(i); rec.Version != 0 && (rec.Unfinished || !q.Unfinished) {
			page = append(page, rec)
		}
	}
	return page, "", nil
}
