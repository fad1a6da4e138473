package deferral_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/deferral"
	"github.com/onceward/onceward/cmd/onceward/internal/proxy"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/store/sqlitestore"
)

// A countingStore counts the writes to a store.
type countingStore struct {
	*sqlitestore.Store
	writes atomic.Int32
}

func (s *countingStore) Swap(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
	s.writes.Add(1)
	return s.Store.Swap(ctx, old, rec)
}

// A config has the settings of a queue, and of its one route.
type config struct {
	deferral.Config
	Prefixes []string
	Upstream *url.URL
	TTL      time.Duration
	Inbox    deferral.Inbox
}

// A rig is a proxy that defers /orders, and an upstream that is down at first.
type rig struct {
	*testing.T
	*deferral.Single
	config   config
	store    *countingStore
	storeDir string
	guard    *onceward.Guard

	mu   sync.Mutex
	seen []string
}

// eachQueue runs a test on a rig with a journal, and on one with an outbox.
func eachQueue(t *testing.T, test func(*rig)) {
	t.Parallel()
	t.Run("journal", func(t *testing.T) { test(journalRig(t)) })
	t.Run("outbox", func(t *testing.T) { test(outboxRig(t)) })
}

func journalRig(t *testing.T) *rig {
	dir := t.TempDir()
	r := outboxRig(t)
	r.config.Dir = dir
	return r
}

func outboxRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, storeDir: t.TempDir()}
	store, err := sqlitestore.Open(t.Context(), filepath.Join(r.storeDir, "keys.db"))
	r.check(err)
	t.Cleanup(func() { store.Close() })
	r.store = &countingStore{Store: store}
	r.config = config{
		Config:   deferral.Config{Name: "http", MaxBacklog: 1 << 20},
		Prefixes: []string{"/orders/"}, Upstream: &url.URL{Scheme: "http", Host: testserver.FreeAddr(t)},
	}
	r.newGuard()
	return r
}

func (r *rig) newGuard(opts ...onceward.Option) {
	var err error
	r.guard, err = onceward.New(r.store, append(opts, onceward.Logger(nil), onceward.StoreTimeout(time.Minute))...)
	r.check(err)
}

// replica returns another proxy on r's store, which is not started. Its own upstream is down.
func (r *rig) replica() *rig {
	other := &rig{T: r.T, config: r.config, store: r.store}
	other.config.Upstream = &url.URL{Scheme: "http", Host: testserver.FreeAddr(r.T)}
	other.newGuard()
	return other
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) open(opts ...oncehttp.Option) (*deferral.Single, error) {
	h, err := proxy.New(r.guard, proxy.Config{Upstream: r.config.Upstream, Options: opts})
	r.check(err)
	c := r.config
	return deferral.OpenSingle(r.Context(), r.guard, c.Config, &deferral.Route{Proxy: h, Upstream: c.Upstream, Name: c.Name, Prefixes: c.Prefixes, TTL: c.TTL, Inbox: c.Inbox})
}

// start starts the proxy, or restarts it.
func (r *rig) start(opts ...oncehttp.Option) *rig {
	r.stop()
	var err error
	r.Single, err = r.open(opts...)
	r.check(err)
	r.Cleanup(r.stop)
	return r
}

func (r *rig) stop() {
	if r.Single != nil {
		r.check(r.Shutdown(context.Background()))
	}
}

// up starts the upstream. Its first requests get the given answers, and the rest 201.
func (r *rig) up(answers ...http.HandlerFunc) (down func()) {
	ln, err := net.Listen("tcp", r.config.Upstream.Host)
	r.check(err)
	var count atomic.Int32
	server := &httptest.Server{Listener: ln, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		r.mu.Lock()
		r.seen = append(r.seen, fmt.Sprint(req.RequestURI, " ", string(body), req.Header["Authorization"], req.Header["Prefer"]))
		r.mu.Unlock()
		if n := int(count.Add(1)); n <= len(answers) {
			answers[n-1](w, req)
		} else {
			w.WriteHeader(http.StatusCreated)
		}
	})}}
	server.Config.SetKeepAlivesEnabled(false) // a request that crossed its close would be in doubt
	server.Start()
	r.Cleanup(server.Close)
	return server.Close
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func (r *rig) post(target, body string, header ...string) *httptest.ResponseRecorder {
	req := httptest.NewRequestWithContext(r.Context(), http.MethodPost, target, strings.NewReader(body))
	req.Header.Set("Idempotency-Key", "k")
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	w := httptest.NewRecorder()
	r.ServeHTTP(w, req)
	return w
}

// expect posts, and checks the answer's status and the name of its problem, if any.
func (r *rig) expect(want, target, body string, header ...string) http.Header {
	r.Helper()
	w := r.post(target, body, header...)
	if got := strings.TrimSpace(fmt.Sprint(w.Code, " ", w.Header().Get("Onceward-Problem"))); got != want {
		r.Errorf("%s %s: got %s, want %s", target, body, got, want)
	}
	return w.Header()
}

// settle waits until nothing is pending, and so many requests have failed and reached the upstream.
func (r *rig) settle(failed, seen int) []deferral.Failure {
	r.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		r.mu.Lock()
		got := len(r.seen)
		r.mu.Unlock()
		pending, err := r.Pending(r.Context(), "", 1)
		r.check(err)
		s, failures := r.stats(), r.failures()
		if len(pending)+s.Pending == 0 && s.Failed == failed && len(failures) == failed && got == seen {
			return failures
		}
		if got > seen || time.Now().After(deadline) {
			r.Fatalf("the queue has %+v, failures %+v, and the upstream saw %d", s, failures, got)
		}
	}
}

func (r *rig) stats() deferral.Stats {
	r.Helper()
	s, err := r.Stats(r.Context())
	r.check(err)
	return s
}

func (r *rig) failures() []deferral.Failure {
	r.Helper()
	failures, err := r.Failures(r.Context(), "", 100)
	r.check(err)
	return failures
}

func (r *rig) eventually(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatal("timed out waiting for " + what)
		}
	}
}

func (r *rig) wantFailure(seen int, code deferral.Code) deferral.Failure {
	r.Helper()
	f := r.settle(1, seen)[0]
	if f.Reason.Code != code {
		r.Errorf("it failed with %q, want %q", f.Reason, code)
	}
	return f
}
