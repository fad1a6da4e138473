package releases

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/test/harness"
)

// A handler that runs a flow can leave a record that is absent to today's code, for a retry
// with the same body alone. The release knows nothing of that, and would run any body.
func testHandover(t *testing.T, release harness.Program, url string, open func(testing.TB, string) onceward.Store) {
	checkout, err := flow.Open[string, string](t.Context(), newGuard(t, openSQLite(t, harness.SQLite(t))), "checkout", nil, flow.Paused())
	check(t, err)
	defer checkout.Close()
	leavePending := func(ctx context.Context, key string) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		check(t, checkout.Start(t.Context(), key, "tea"))
		time.AfterFunc(200*time.Millisecond, cancel)
		if _, err := checkout.Run(ctx, key, "tea"); !errors.Is(err, flow.ErrPending) && !errors.Is(err, onceward.ErrUnavailable) {
			t.Errorf("a paused flow gave %v", err)
		}
	}
	upstream := harness.StartUpstream(t, nil)
	proxy := release.StartProxy(t, upstream.URL, url, "--store-timeout", "30s", "--on-doubt", "rerun")
	observer := newGuard(t, open(t, url))

	for name, test := range map[string]struct {
		handle func(ctx context.Context, key string, store io.Closer)
		runs   int
	}{
		"suspended": {handle: func(ctx context.Context, key string, _ io.Closer) { leavePending(ctx, key) }},
		"lapsed": {handle: func(ctx context.Context, key string, store io.Closer) {
			leavePending(ctx, key)
			check(t, store.Close())
		}},
		// This shows that the release does run what it takes for absent.
		"released": {handle: func(ctx context.Context, _ string, _ io.Closer) { oncehttp.MarkNotDone(ctx) }, runs: 1},
	} {
		key, store := rand.Text(), open(t, url)
		order(t, newGuard(t, store, onceward.Lease(time.Second)), key, func(ctx context.Context) { test.handle(ctx, key, store.(io.Closer)) })
		harness.Eventually(t, "the claim to end", func() bool {
			e, err := observer.Get(t.Context(), "http", key)
			return err == nil && e.State == onceward.StateAbsent
		})

		got := proxy.Order(key)
		other := proxy.Send(http.MethodPost, "/orders", `{"item":"coffee"}`, "Idempotency-Key", key)
		if upstream.Runs(key) != test.runs || other.Problem == "" || (got.Problem == "") != (test.runs == 1) {
			t.Errorf("%s: the release ran it %d times, and answered %+v, then %+v to another body", name, upstream.Runs(key), got, other)
		}
		if test.runs > 0 {
			continue
		}
		if shown := release.Run(t, t.TempDir(), "keys", "get", "--store", url, key); !strings.Contains(shown.Stdout, "damaged") {
			t.Errorf("%s: keys get: %+v", name, shown)
		}
		resumed := false
		order(t, observer, key, func(ctx context.Context) { resumed = checkout.Start(ctx, key, "tea") == nil })
		if !resumed {
			t.Errorf("%s: a retry at today's did not reach its flow", name)
		}
	}
}

// newGuard returns one that gives up on what it has not recorded when the test ends.
func newGuard(t *testing.T, store onceward.Store, opts ...onceward.Option) *onceward.Guard {
	g, err := onceward.New(store, append(opts, onceward.Logger(nil), onceward.StoreTimeout(harness.Patience))...)
	check(t, err)
	t.Cleanup(func() { g.Shutdown(t.Context()) })
	return g
}

// order makes the request of [harness.Proxy.Order] through today's middleware.
func order(t *testing.T, g *onceward.Guard, key string, handle func(context.Context)) {
	once, err := oncehttp.Middleware(g)
	check(t, err)
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "http://shop.test/orders", strings.NewReader(`{"item":"tea"}`))
	r.Header.Set("Idempotency-Key", key)
	once(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handle(r.Context())
		w.WriteHeader(http.StatusServiceUnavailable)
	})).ServeHTTP(httptest.NewRecorder(), r)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
