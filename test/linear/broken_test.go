package linear_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/memstore"
)

var errLost = errors.New("the reply was lost")

func TestTheCheckTellsBrokenStoresFromUnluckyOnes(t *testing.T) {
	t.Parallel()
	for fault, c := range map[string]struct {
		store  onceward.Store
		broken bool
	}{
		"the last writer wins":            {overwriting{memstore.New()}, true},
		"reads are cached":                {&caching{Store: memstore.New()}, true},
		"a write that landed is not done": {losing{memstore.New(), onceward.NotDone(errLost)}, true},
		"a write that landed is unknown":  {losing{memstore.New(), errLost}, false},
	} {
		histories := record(t, []onceward.Store{c.store}, func(int) {})
		if rejected := slices.ContainsFunc(histories, func(h *history) bool { return h.check() == porcupine.Illegal }); rejected != c.broken {
			t.Errorf("%s: rejected is %t", fault, rejected)
		}
	}
}

type overwriting struct{ onceward.Store }

func (s overwriting) Swap(ctx context.Context, _ uint64, rec onceward.Record) (onceward.Record, error) {
	live, _ := s.Get(ctx, rec.Name, rec.Key)
	return s.Store.Swap(ctx, live.Version, rec)
}

type caching struct {
	onceward.Store
	cache sync.Map
}

func (s *caching) Get(ctx context.Context, name, key string) (onceward.Record, error) {
	rec, err := s.Store.Get(ctx, name, key)
	first, _ := s.cache.LoadOrStore(key, rec)
	return first.(onceward.Record), err
}

// losing applies every Swap, and answers some with err.
type losing struct {
	onceward.Store
	err error
}

func (s losing) Swap(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
	stored, err := s.Store.Swap(ctx, old, rec)
	if rec.Version%7 == 0 {
		return onceward.Record{}, s.err
	}
	return stored, err
}
