package test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward/test/harness"
)

func TestSIGKILLUnderLoadRepeatsNothingAndLosesNoAnswer(t *testing.T) {
	if testing.Short() {
		t.Skip("takes long")
	}
	killUnderLoad(t, harness.SQLite(t))
}

const (
	clients    = 8
	leastKills = 5
	mostKills  = 40
	killFor    = 5 * time.Second
)

func killUnderLoad(t *testing.T, store string) {
	t.Helper()
	upstream := harness.StartUpstream(t, nil)
	start := func(wait string) *harness.Proxy {
		return harness.StartProxy(t, upstream.URL, store, "--lease", "3s", "--store-timeout", "30s", "--wait", wait)
	}
	book := &orderBook{t: t, answers: map[string]string{}, inFlight: map[string]bool{}}
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // seeded on purpose

	kills := 0
	for began := time.Now(); kills < leastKills || (kills < mostKills && time.Since(began) < killFor); kills++ {
		proxy, killAt := start("0"), upstream.Total()+1+random.IntN(60)
		book.due, book.later = append(book.due, book.later...), nil
		var load sync.WaitGroup
		for range clients {
			load.Go(func() { book.orderUntilCut(proxy) })
		}
		harness.Eventually(t, "orders to reach the upstream", func() bool { return upstream.Total() >= killAt })
		proxy.Kill()
		load.Wait()
	}

	// This proxy waits out the leases of the dead ones, so each answer is final.
	proxy, doubts := start("20s"), 0
	for n := range book.placed {
		key := orderKey(n)
		got := proxy.Order(key)
		want, answered := book.answers[key]
		switch runs := upstream.Runs(key); {
		case runs > 1:
			t.Errorf("%s ran %d times", key, runs)
		case answered && (got.Body != want || !got.Replayed):
			t.Errorf("%s was answered with %s, and now gets %+v", key, want, got)
		case got.Problem == "outcome-unknown" && book.inFlight[key]:
			doubts++
		case got.Status != http.StatusCreated || runs != 1:
			t.Errorf("%s ran %d times and gets %+v; in flight at a kill: %t", key, runs, got, book.inFlight[key])
		}
	}
	t.Logf("%d kills, %d keys, %d answered, %d in flight at a kill, %d in doubt",
		kills, book.placed, len(book.answers), len(book.inFlight), doubts)
	if doubts == 0 || len(book.answers) == 0 {
		t.Error("no kill met a running request, or none was answered, so this shows nothing")
	}
}

// An orderBook is what the clients know. While they run, mu owns all of it.
type orderBook struct {
	t        *testing.T
	mu       sync.Mutex
	placed   int
	due      []string          // keys to retry at this proxy
	later    []string          // keys to retry at the next one
	answers  map[string]string // the bodies that arrived whole
	inFlight map[string]bool   // at most one key for each client and kill
}

func orderKey(n int) string { return fmt.Sprint("order-", n) }

// orderUntilCut is one client for the life of one proxy.
func (b *orderBook) orderUntilCut(proxy *harness.Proxy) {
	for {
		key := b.next()
		answer := proxy.Order(key)
		b.note(key, answer)
		if answer.Err != nil {
			return
		}
	}
}

func (b *orderBook) next() (key string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.due) > 0 {
		key, b.due = b.due[0], b.due[1:]
		return key
	}
	b.placed++
	return orderKey(b.placed - 1)
}

func (b *orderBook) note(key string, a harness.Answer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case a.Status == http.StatusCreated:
		b.answers[key] = a.Body
	case a.Err != nil:
		b.inFlight[key] = true
		b.later = append(b.later, key)
	case a.Problem == "in-progress":
		b.later = append(b.later, key)
	case a.Problem != "outcome-unknown":
		b.t.Errorf("%s got %+v", key, a)
	}
}
