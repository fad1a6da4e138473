package deferral_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/cmd/onceward/internal/deferral"
	"github.com/onceward/onceward/cmd/onceward/internal/proxy"
	"github.com/onceward/onceward/internal/backoff"
)

func TestARequestWhoseRouteIsGoneIsNotSentToAnotherUpstream(t *testing.T) {
	eachQueue(t, func(r *rig) {
		newRoute := func(label string, upstream *url.URL, prefixes ...string) *deferral.Route {
			h, err := proxy.New(r.guard, proxy.Config{Upstream: upstream})
			r.check(err)
			return &deferral.Route{Proxy: h, Upstream: upstream, Label: label, Name: "http", Prefixes: prefixes}
		}
		var strays, lookups atomic.Int32
		other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			strays.Add(1)
			w.WriteHeader(http.StatusNotFound)
		}))
		defer other.Close()
		own := newRoute("/orders", r.config.Upstream, "/orders")
		top := newRoute("/", &url.URL{Scheme: "http", Host: other.Listener.Addr().String()})

		var current atomic.Pointer[deferral.Route]
		c := r.config.Config
		c.Backoff = backoff.Policy{First: time.Millisecond, Cap: 10 * time.Millisecond}
		c.Router = func(string, string) *deferral.Route {
			lookups.Add(1)
			return current.Load()
		}
		set := deferral.NewSet(r.guard, c)
		defer func() { r.check(set.Shutdown(context.Background())) }()
		reload := func(route *deferral.Route) {
			r.check(set.Prepare(r.Context(), []*deferral.Route{route}))
			current.Store(route)
		}
		reload(own)
		w, req := httptest.NewRecorder(), httptest.NewRequestWithContext(r.Context(), http.MethodPost, "/orders", strings.NewReader("x"))
		req.Header.Set("Idempotency-Key", "k")
		set.Serve(w, req, own)
		if w.Code != http.StatusAccepted {
			r.Fatalf("got %d", w.Code)
		}

		reload(top)
		lookups.Store(0)
		r.eventually("several attempts", func() bool { return lookups.Load() > 5 || strays.Load() > 0 })
		if strays.Load() > 0 {
			r.Fatal("it was sent to the other upstream")
		}
		reload(newRoute("/", r.config.Upstream))
		r.up()
		r.eventually("its delivery", func() bool {
			r.mu.Lock()
			defer r.mu.Unlock()
			return len(r.seen) == 1
		})
	})
}
