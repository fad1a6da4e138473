//go:build unix

package faults_test

import (
	"context"
	"crypto/rand"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/test/harness"
)

const (
	replicas = 3
	// direct is the proxy that reaches the store without the relay, and so is
	// the one that sees connections refused.
	direct = replicas - 1
	// promptly is how soon a request must be refused while the store is away.
	promptly = 6 * time.Second
)

// A fleet is several proxies with one store and one upstream.
type fleet struct {
	t        *testing.T
	store    *testserver.Server
	relay    *testserver.Relay
	upstream *harness.Upstream
	proxies  [replicas]atomic.Pointer[harness.Proxy]
	held     sync.Map // from a key to the channel that the upstream waits on
	ledger   ledger
}

func startFleet(t *testing.T, store *testserver.Server) *fleet {
	f := &fleet{t: t, store: store, relay: testserver.StartRelay(t, store.Addr)}
	f.upstream = harness.StartUpstream(t, func(r *http.Request) {
		if finish, ok := f.held.Load(r.Header.Get("Idempotency-Key")); ok {
			<-finish.(<-chan struct{})
		}
	})
	for i := range replicas {
		f.start(i)
	}
	return f
}

func (f *fleet) start(i int) {
	url := f.store.URL
	if i != direct {
		url = f.relay.Via(url)
	}
	f.proxies[i].Store(harness.StartProxy(f.t, f.upstream.URL, url,
		"--on-doubt", "hold", "--lease", "2s", "--store-timeout", "1s", "--wait", "0", "--log-level", "error"))
}

func (f *fleet) proxy(i int) *harness.Proxy { return f.proxies[i%replicas].Load() }

// replace kills a proxy and starts another in its place.
func (f *fleet) replace(i int) {
	f.proxy(i).Kill()
	f.start(i)
}

func (f *fleet) order(p *harness.Proxy, key string) harness.Answer {
	answer := p.Order(key)
	if err := f.ledger.note(p, key, answer); err != nil {
		f.t.Error(err)
	}
	return answer
}

// hold has p place an order that the upstream works on until finish is called.
func (f *fleet) hold(p *harness.Proxy) (key string, finish func()) {
	key = "held-" + rand.Text()
	ctx, release := context.WithCancel(f.t.Context())
	f.held.Store(key, ctx.Done())
	var client sync.WaitGroup
	client.Go(func() {
		for f.upstream.Runs(key) == 0 && ctx.Err() == nil {
			f.order(p, key)
		}
	})
	finish = func() {
		release()
		client.Wait()
	}
	f.t.Cleanup(finish)
	harness.Eventually(f.t, key+" to reach the upstream", func() bool { return f.upstream.Runs(key) > 0 })
	return key, finish
}

// wantUnavailable sends each of these proxies a new key, and returns the keys.
func (f *fleet) wantUnavailable(proxies ...int) (keys []string) {
	var clients sync.WaitGroup
	for _, i := range proxies {
		key := "refused-" + rand.Text()
		keys = append(keys, key)
		clients.Go(func() {
			began := time.Now()
			got := f.order(f.proxy(i), key)
			took, runs := time.Since(began), f.upstream.Runs(key)
			f.t.Logf("proxy %d refused in %v", i, took.Round(time.Millisecond))
			if got.Problem != "store-unavailable" || took > promptly || runs != 0 {
				f.t.Errorf("with the store away, proxy %d answered %+v after %v and %d runs", i, got, took, runs)
			}
		})
	}
	clients.Wait()
	return keys
}

// wantServed retries keys that were refused, each at another proxy than before.
// The refusal must have left no doubt behind.
func (f *fleet) wantServed(keys []string) {
	for i, key := range keys {
		f.awaitCreated(f.proxy(i+1), key)
	}
}

// awaitService waits until every proxy takes new orders.
func (f *fleet) awaitService() {
	for i := range replicas {
		harness.Eventually(f.t, "service to return", func() bool {
			return f.order(f.proxy(i), "probe-"+rand.Text()).Status == http.StatusCreated
		})
	}
}

func (f *fleet) awaitCreated(p *harness.Proxy, key string) {
	harness.Eventually(f.t, key+" to be answered with 201", func() bool { return f.order(p, key).Status == http.StatusCreated })
}
