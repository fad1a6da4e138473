package stores_test

import (
	"fmt"
	"slices"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/operator/keys"
	"github.com/onceward/onceward/oncehttp"
)

// searchFindsTheExactKeyFirst runs by itself, since its writes would slow the cases that have a lease.
func searchFindsTheExactKeyFirst(s *scene) {
	const orders = 1500
	g, store := s.guard(), s.connect(s.T)
	call, err := g.Begin(s.Context(), s.name, oncehttp.JoinKey("order-1", "ann"), onceward.Note("POST /orders"))
	if err != nil {
		s.Fatal(err)
	}
	call.Doubt("timed out")
	model, err := store.Get(s.Context(), s.name, oncehttp.JoinKey("order-1", "ann"))
	if err != nil {
		s.Fatal(err)
	}
	errs := make(chan error, orders)
	for i := range orders {
		go func() {
			rec := model
			rec.Key = fmt.Sprint("order-", i+1)
			_, err := store.Swap(s.Context(), 0, rec)
			errs <- err
		}()
	}
	for range orders {
		if err := <-errs; err != nil {
			s.Error(err)
		}
	}

	pasted := " \"order-1\"\r\n"
	for text, want := range map[string]int{"order-1": 613, pasted: 613, "": orders + 1} {
		var found []keys.Record
		req := keys.Request{Filter: keys.Filter{Path: "/orders", State: onceward.StateInDoubt}, Text: text, Limit: 100}
		for more := true; more; more = req.Cursor != "" {
			page, err := keys.Search(s.Context(), g, req)
			if err != nil {
				s.Fatal(err)
			}
			found, req.Cursor = append(found, page.Records...), page.Next
		}
		distinct := map[string]bool{}
		for _, r := range found {
			distinct[r.Key] = true
		}
		others := slices.IndexFunc(found, func(r keys.Record) bool { return r.ClientKey != "order-1" || !r.Exact })
		if len(distinct) != want || (text != "" && others != 2) {
			s.Errorf("%q found %d keys, with %d exact ones first; want %d and 2", text, len(distinct), others, want)
		}
	}
}
