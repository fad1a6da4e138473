// Package memstore keeps a Guard's records in the memory of one process. They
// end with it, so after a restart every key can run again: use it for tests, and
// for duplicates that matter only within one run.
//
// The store is bounded, and when it is full it refuses new keys rather than
// forget old ones. Expired records go by themselves, and there is nothing to
// close.
package memstore

import (
	"context"
	"fmt"
	"hash/maphash"
	"strconv"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/inside"
)

const (
	// shardCount keeps each pass over a shard, to sweep or list it, short.
	shardCount = 256
	// minPage is how many records List gathers before it stops at a shard's end.
	minPage = 256
)

// A Store is an [onceward.Store] in memory. Make one with [New].
type Store struct {
	seed   maphash.Seed
	epoch  time.Time
	room   room
	queue  *queue // nil without Evict
	shards [shardCount]shard
}

func init() {
	inside.NeverWaits = func(store any) bool {
		_, ok := store.(*Store)
		return ok
	}
}

// An Option configures a Store.
type Option func(*Store)

// New returns an empty Store.
func New(opts ...Option) *Store {
	s := &Store{seed: maphash.MakeSeed(), epoch: time.Now()}
	s.room.bytes.limit = defaultMaxBytes
	for _, opt := range opts {
		opt(s)
	}
	for i := range s.shards {
		s.shards[i].store = s
		s.shards[i].soonest.Store(int64(never))
	}
	return s
}

// now reads the store's clock, which setting the wall clock does not move.
func (s *Store) now() time.Duration { return time.Since(s.epoch) }

func (s *Store) idOf(name, key string) id {
	// The factor tells a name and key from the same two the other way round.
	return id{31*maphash.String(s.seed, name) + maphash.String(s.seed, key), name, key}
}

func (s *Store) shardOf(i id) *shard { return &s.shards[i.hash%shardCount] }

// Get implements [onceward.Store].
func (s *Store) Get(ctx context.Context, name, key string) (onceward.Record, error) {
	if err := ctx.Err(); err != nil {
		return onceward.Record{}, err
	}
	i := s.idOf(name, key)
	return s.shardOf(i).get(i), nil
}

// Swap implements [onceward.Store]. It refuses a new key that does not fit with
// an error that matches [ErrFull].
func (s *Store) Swap(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
	if err := ctx.Err(); err != nil {
		return onceward.Record{}, onceward.NotDone(err)
	}
	i := s.idOf(rec.Name, rec.Key)
	for last := false; ; {
		err := s.shardOf(i).swap(i, old, &rec)
		if err == nil {
			return rec, nil
		}
		if last {
			return onceward.Record{}, onceward.NotDone(err)
		}
		// Even if nothing is freed here, another caller may just have made room.
		last = !s.makeRoom(cost(&rec))
	}
}

// Delete implements [onceward.Store].
func (s *Store) Delete(ctx context.Context, name, key string, version uint64) (bool, error) {
	if err := ctx.Err(); err != nil {
		return false, onceward.NotDone(err)
	}
	i := s.idOf(name, key)
	return s.shardOf(i).delete(i, version), nil
}

// List implements [onceward.Store]. No record is listed twice.
func (s *Store) List(ctx context.Context, q onceward.Query, cursor string) ([]onceward.Record, string, error) {
	first := 0
	if cursor != "" {
		var err error
		if first, err = strconv.Atoi(cursor); err != nil || first < 0 || first >= shardCount {
			return nil, "", fmt.Errorf("memstore: %q is not a cursor of this store", cursor)
		}
	}
	var page []onceward.Record
	for i := first; i < shardCount; i++ {
		if err := ctx.Err(); err != nil {
			return nil, "", err
		}
		if len(page) >= minPage {
			return page, strconv.Itoa(i), nil
		}
		page = s.shards[i].appendMatches(page, q)
	}
	return page, "", nil
}
