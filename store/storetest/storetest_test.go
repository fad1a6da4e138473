package storetest

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/memstore"
)

// Time is fake in these tests, so that a sleep inside a store lets every other
// caller catch up, and a race is lost every time.
func TestBrokenStoresFailWithTheRuleNamed(t *testing.T) {
	type store = onceward.Store
	for _, tc := range []struct {
		flaw, rule string
		build      func(store) store
	}{
		{"reads, then writes", "AtomicClaim", func(s store) store { return racy{Store: s} }},
		{"reads, then writes", "AtomicUpdate", func(s store) store { return racy{Store: s} }},
		{"reads, then deletes", "AtomicUpdate", func(s store) store { return racyDelete{s} }},
		{"reads after a conflict", "ClaimDuringDelete", func(s store) store { return lateRead{s} }},
		{"keeps the caller's slice", "NoAliasing", func(s store) store { return &aliasing{Store: s} }},
		{"pages by offset", "Paging", func(s store) store { return offsetPages{s} }},
		{"drops the top bit", "WideVersions", onWrite(func(r *record) { r.Version &^= 1 << 63 })},
		{"cuts data at 64 KiB", "RoundTrip", onWrite(func(r *record) { r.Data = r.Data[:min(len(r.Data), 1<<16)] })},
		{"folds case", "OddNamesAndKeys", onWrite(func(r *record) { r.Key = strings.Replace(r.Key, "F", "f", 1) })},
		{"cuts keys", "LongestNameAndKey", onWrite(func(r *record) { r.Key = r.Key[:min(len(r.Key), 255)] })},
		{"rounds a TTL down", "Expiry", onWrite(func(r *record) { r.TTL = r.TTL.Truncate(time.Millisecond) })},
		{"expires early", "RewriteResetsTTL", onWrite(func(r *record) { r.TTL /= 4 })},
		{"overflows as it rounds", "HugeTTL", onWrite(func(r *record) { r.TTL += time.Millisecond - 1 })},
		{"loses the mark", "Unfinished", onWrite(func(r *record) { r.Unfinished = false })},
	} {
		t.Run(tc.flaw, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := rules[slices.IndexFunc(rules, func(r rule) bool { return r.name == tc.rule })]
				err := r.verify(t.Context(), tc.build(memstore.New()))
				if err == nil || !strings.Contains(err.Error(), r.text) {
					t.Errorf("got %v, want a failure that states %q", err, r.text)
				}
			})
		})
	}
}

func TestASlowStorePasses(t *testing.T) {
	for _, r := range rules {
		t.Run(r.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				slow := onWrite(func(*record) { time.Sleep(300 * time.Millisecond) })(memstore.New())
				if err := r.verify(t.Context(), slow); err != nil {
					t.Error(err)
				}
			})
		})
	}
}

type altered struct {
	onceward.Store
	alter func(*record)
}

func onWrite(alter func(*record)) func(onceward.Store) onceward.Store {
	return func(s onceward.Store) onceward.Store { return altered{s, alter} }
}

func (s altered) Swap(ctx context.Context, old uint64, rec record) (record, error) {
	s.alter(&rec)
	return s.Store.Swap(ctx, old, rec)
}

type racy struct{ onceward.Store }

func (s racy) Swap(ctx context.Context, old uint64, rec record) (record, error) {
	stored, err := s.Get(ctx, rec.Name, rec.Key)
	if err != nil || stored.Version != old {
		return stored, err
	}
	time.Sleep(time.Microsecond)
	for err == nil && stored.Version != rec.Version {
		stored, err = s.Store.Swap(ctx, stored.Version, rec)
	}
	return stored, err
}

type racyDelete struct{ onceward.Store }

func (s racyDelete) Delete(ctx context.Context, name, key string, version uint64) (bool, error) {
	stored, err := s.Get(ctx, name, key)
	if err != nil || stored.Version != version {
		return false, err
	}
	time.Sleep(time.Microsecond)
	_, err = s.Store.Delete(ctx, name, key, version)
	return true, err
}

type lateRead struct{ onceward.Store }

func (s lateRead) Swap(ctx context.Context, old uint64, rec record) (record, error) {
	stored, err := s.Store.Swap(ctx, old, rec)
	time.Sleep(time.Microsecond)
	if err != nil || stored.Version == rec.Version {
		return stored, err
	}
	time.Sleep(time.Millisecond)
	return s.Get(ctx, rec.Name, rec.Key)
}

type aliasing struct {
	onceward.Store
	data sync.Map // by version
}

func (s *aliasing) Swap(ctx context.Context, old uint64, rec record) (record, error) {
	s.data.Store(rec.Version, rec.Data)
	return s.Store.Swap(ctx, old, rec)
}

func (s *aliasing) Get(ctx context.Context, name, key string) (record, error) {
	rec, err := s.Store.Get(ctx, name, key)
	if data, ok := s.data.Load(rec.Version); ok {
		rec.Data = data.([]byte)
	}
	return rec, err
}

type offsetPages struct{ onceward.Store }

func (s offsetPages) List(ctx context.Context, q onceward.Query, cursor string) ([]record, string, error) {
	var all []record
	for more, inner := true, ""; more; more = inner != "" {
		page, next, err := s.Store.List(ctx, q, inner)
		if err != nil {
			return nil, "", err
		}
		all, inner = append(all, page...), next
	}
	slices.SortFunc(all, func(a, b record) int { return strings.Compare(a.Key, b.Key) })
	offset, _ := strconv.Atoi(cursor)
	if end := offset + 1000; end < len(all) {
		return all[offset:end], strconv.Itoa(end), nil
	}
	return all[offset:], "", nil
}
