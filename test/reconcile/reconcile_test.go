package reconcile_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/sqlitestore"
	"github.com/onceward/onceward/test/harness"
)

func write(t *testing.T, text string) string {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func (s shop) proxy(t *testing.T, store string, flags ...string) *harness.Proxy {
	return harness.StartProxy(t, "http://"+s.Addr, store, append([]string{
		"--reconcile-url", "http://" + s.Addr + "/onceward", "--reconcile-token-file", write(t, token+"\r\n"), "--reconcile-after", "3s",
		"--record-header", "X-Tenant", "--lease", "2s", "--store-timeout", "30s",
	}, flags...)...)
}

// awaitNoDoubt returns how many keys a verdict has made done.
func awaitNoDoubt(t *testing.T, url string) (happened int) {
	store, err := sqlitestore.Open(t.Context(), strings.TrimPrefix(url, "sqlite:"))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	g, _ := onceward.New(store)
	harness.Eventually(t, "all doubt to clear", func() bool {
		happened = 0
		for e, err := range g.List(t.Context(), onceward.Query{}) {
			if err != nil || e.State != onceward.StateDone {
				return false
			}
			if e.Resolved {
				happened++
			}
		}
		return true
	})
	return happened
}

func TestDoubtClearsWithNoPersonAndNoRetry(t *testing.T) {
	if testing.Short() {
		t.Skip("takes long")
	}
	t.Parallel()
	s, store := newShop(t), harness.SQLite(t)
	upstream, steady := s.start(t), s.proxy(t, store)
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // seeded on purpose
	var placed atomic.Int64
	for round := range 6 {
		victim := s.proxy(t, store)
		var stop atomic.Bool
		var load sync.WaitGroup
		for i := range 16 {
			load.Go(func() {
				for proxy := []*harness.Proxy{steady, victim}[i%2]; !stop.Load(); {
					proxy.Order(fmt.Sprint("order-", placed.Add(1)))
				}
			})
		}
		killAt := len(s.orders()) + 20 + random.IntN(60)
		harness.Eventually(t, "orders to reach the upstream", func() bool { return len(s.orders()) >= killAt })
		stop.Store(true)
		victim.Kill()
		if round%2 == 0 {
			upstream.Kill()
			upstream = s.start(t)
		}
		load.Wait()
	}
	happened, before := awaitNoDoubt(t, store), len(s.orders())

	var retries sync.WaitGroup
	for first := range 16 {
		retries.Go(func() {
			for n := first + 1; n <= int(placed.Load()); n += 16 {
				key := fmt.Sprint("order-", n)
				if got := steady.Order(key); got.Status != http.StatusCreated || got.Body != key {
					t.Errorf("%s gets %+v", key, got)
				}
			}
		})
	}
	retries.Wait()
	orders := s.orders()
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(orders)))); distinct != len(orders) || distinct != int(placed.Load()) {
		t.Errorf("%d keys made %d orders, of which %d differ", placed.Load(), len(orders), distinct)
	}
	t.Logf("%d keys: %d were found to have happened, and %d ran only at their retry", placed.Load(), happened, len(orders)-before)
	if happened == 0 || len(orders) == before {
		t.Error("no kill met a running request, so this shows nothing")
	}
}

func TestARetryAsksWithTheRecordedHeaders(t *testing.T) {
	t.Parallel()
	s, store := newShop(t), harness.SQLite(t)
	s.start(t)
	keyFile := write(t, strings.Repeat("ab", 32))
	proxy := s.proxy(t, store, "--scope-header", "X-Tenant", "--reconcile-after", "1h", "--encryption-key-file", keyFile)
	send := func(tenant, body string) harness.Answer {
		return proxy.Send(http.MethodPost, "/orders", body, "Idempotency-Key", "k", "X-Tenant", tenant)
	}
	for tenant, body := range map[string]string{"paid-": "drop after", "unpaid-": "drop once before"} {
		if got := send(tenant, body); got.Problem != "outcome-unknown" || !strings.Contains(got.Body, `"retryable":true`) {
			t.Fatalf("%s gets %+v", tenant, got)
		}
	}
	if got := send("paid-", "drop after"); got.Body != "paid-k" || !got.Replayed {
		t.Errorf("the order that happened gets %+v", got)
	}
	if got := send("unpaid-", "drop once before"); got.Problem != "outcome-unknown" {
		t.Errorf("an order that could still be on its way gets %+v", got)
	}
	harness.Eventually(t, "the verdict to be in the audit trail", func() bool {
		trail := harness.Run(t, t.TempDir(), "audit", "list", "--store", store, "--encryption-key-file", keyFile,
			"--via", "reconcile", "--outcome", "done", "--search", "/orders")
		return strings.Contains(trail.Stdout, "resolve happened")
	})
	files, _ := filepath.Glob(strings.TrimPrefix(store, "sqlite:") + "*")
	for _, file := range files {
		if text, _ := os.ReadFile(file); strings.Contains(string(text), "unpaid-") {
			t.Errorf("%s has a recorded header in the clear", filepath.Base(file))
		}
	}
}

func TestDeferredRequestsAreSettled(t *testing.T) {
	if testing.Short() {
		t.Skip("takes long")
	}
	t.Parallel()
	s, store := newShop(t), harness.SQLite(t)
	proxy := s.proxy(t, store, "--defer", "/orders")
	for key, body := range map[string]string{"a": "drop after", "b": "drop once before"} {
		if got := proxy.Send(http.MethodPost, "/orders", body, "Idempotency-Key", key); got.Status != http.StatusAccepted {
			t.Fatalf("%s gets %+v", key, got)
		}
	}
	s.start(t)
	harness.Eventually(t, "both orders to be made", func() bool { return len(s.orders()) >= 2 })
	awaitNoDoubt(t, store)
	harness.Eventually(t, "the queue to empty", func() bool {
		return !strings.Contains(harness.Run(t, t.TempDir(), "outbox", "list", "--store", store, "--json").Stdout, "deferred:")
	})
	if orders := slices.Sorted(slices.Values(s.orders())); !slices.Equal(orders, []string{"a", "b"}) {
		t.Fatalf("the orders are %q", orders)
	}
}

func TestEachRouteIsAskedAboutItsOwnKeys(t *testing.T) {
	t.Parallel()
	a, b, store := newShop(t), newShop(t), harness.SQLite(t)
	a.start(t)
	b.start(t)
	config := fmt.Sprintf("routes:\n  - {path: /orders, host: b.test, upstream: 'http://%s', reconcile-url: 'http://%[1]s/onceward'}\n", b.Addr)
	proxy := a.proxy(t, store, "--config", write(t, config), "--reconcile-after", "1ms")
	for _, host := range []string{"a.test", "b.test"} {
		proxy.Send(http.MethodPost, "/orders", "drop after", "Idempotency-Key", host, "Host", host)
	}
	if happened := awaitNoDoubt(t, store); happened != 2 {
		t.Fatalf("%d of two orders were found", happened)
	}
}
