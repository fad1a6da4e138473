package keys_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/operator/keys"
	"github.com/onceward/onceward/store/memstore"
)

func TestPagesMissNoKeyWhileOthersAreResolvedAndAdded(t *testing.T) {
	for seed := range uint64(10) {
		g, random, unseen := newGuard(), rand.New(rand.NewPCG(seed, 0)), map[string]bool{}
		for i := range 700 {
			doubtRequest(g, fmt.Sprint("k", i), "")
			unseen[fmt.Sprint("k", i)] = true
		}
		req := keys.Request{Filter: keys.Filter{State: onceward.StateInDoubt}, Limit: 1 + random.IntN(90)}
		for more := true; more; more = req.Cursor != "" {
			page, err := keys.Search(t.Context(), g, req)
			if err != nil || len(page.Records) > req.Limit {
				t.Fatalf("seed %d: %d records and %v", seed, len(page.Records), err)
			}
			for _, r := range page.Records {
				delete(unseen, r.Key)
				if random.IntN(2) == 0 {
					must(t, keys.DidNotHappen().Apply(t.Context(), g, r))
				}
			}
			doubtRequest(g, fmt.Sprint("new", random.Uint64()), "")
			req.Cursor = page.Next
		}
		if len(unseen) > 0 {
			t.Errorf("seed %d: %d keys were on no page", seed, len(unseen))
		}
	}
}

func TestAPageOfALargeStoreIsBoundedAndItsCursorShort(t *testing.T) {
	store := memstore.New()
	g, err := onceward.New(store)
	must(t, err)
	doubtRequest(g, "model", "")
	model, err := store.Get(t.Context(), "http", "model")
	must(t, err)
	for i := range 110_000 {
		model.Key = fmt.Sprint(i)
		_, err := store.Swap(t.Context(), 0, model)
		must(t, err)
	}
	page, err := keys.Search(t.Context(), g, keys.Request{Filter: keys.Filter{Path: "/refunds"}})
	if err != nil || len(page.Records) != 0 || page.Next == "" {
		t.Errorf("a filter that nothing matches gave %+v, %v; want it to stop early", page, err)
	}

	seen, req := map[string]bool{}, keys.Request{Limit: 35}
	for range 40 {
		page, err := keys.Search(t.Context(), g, req)
		must(t, err)
		for _, r := range page.Records {
			seen[r.Key] = true
		}
		req.Cursor = page.Next
		if len(req.Cursor) > 2700 {
			t.Fatalf("the cursor has %d bytes", len(req.Cursor))
		}
	}
	if len(seen) != 40*35 {
		t.Errorf("40 pages of 35 had %d keys", len(seen))
	}
}

func FuzzOnlyItsOwnCursorContinuesAListing(f *testing.F) {
	g := newGuard()
	doubtRequest(g, "a", "")
	doubtRequest(g, "b", "")
	first, err := keys.Search(f.Context(), g, keys.Request{Limit: 1})
	if err != nil || first.Next == "" {
		f.Fatal(first, err)
	}
	for _, cursor := range []string{first.Next, first.Next[1:], first.Next[:8], "AQ", "%"} {
		f.Add(cursor)
	}
	f.Fuzz(func(t *testing.T, cursor string) {
		_, err := keys.Search(t.Context(), g, keys.Request{Text: "a", Cursor: cursor})
		if cursor != "" && !errors.Is(err, keys.ErrCursor) {
			t.Errorf("%q gave %v", cursor, err)
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
