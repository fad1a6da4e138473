package proxy

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/problem"
	"github.com/onceward/onceward/store/memstore"
)

// patience bounds waits that end at once unless the code is wrong.
const patience = 20 * time.Second

// A rig is a proxy on a real socket, with an upstream that counts its requests.
type rig struct {
	t        *testing.T
	upstream *httptest.Server
	runs     atomic.Int32
	guard    *onceward.Guard
	client   *http.Client
	addr     string
	stop     func() error // drains, and returns what Serve did
	drain    time.Duration
}

// prepare returns a rig with nothing started.
func prepare(t *testing.T, upstream http.HandlerFunc) *rig {
	t.Helper()
	r := &rig{t: t, client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}}}
	r.upstream = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.runs.Add(1)
		upstream(w, req)
	}))
	t.Cleanup(r.upstream.Close)
	return r
}

func start(t *testing.T, cfg Config, upstream http.HandlerFunc) *rig {
	t.Helper()
	return prepare(t, upstream).start(cfg)
}

func (r *rig) start(cfg Config) *rig {
	r.t.Helper()
	r.upstream.Start()
	target := *cmp.Or(cfg.Upstream, &url.URL{})
	target.Scheme, target.Host = cmp.Or(target.Scheme, "http"), cmp.Or(target.Host, r.upstream.Listener.Addr().String())
	cfg.Upstream = &target

	var err error
	r.guard, err = onceward.New(memstore.New(), onceward.Logger(nil))
	check(r.t, err)
	handler, err := New(r.guard, cfg)
	check(r.t, err)
	ln, err := new(net.ListenConfig).Listen(r.t.Context(), "tcp", "127.0.0.1:0")
	check(r.t, err)
	r.addr = ln.Addr().String()

	ctx, cancel := context.WithCancel(r.t.Context())
	served := make(chan error, 1)
	plan := func() Stop { return Stop{Drain: cmp.Or(r.drain, time.Hour)} }
	go func() { served <- Serve(ctx, ln, r.guard, handler, plan) }()
	r.stop = sync.OnceValue(func() error {
		cancel()
		return receive(r.t, served)
	})
	r.t.Cleanup(func() { _ = r.stop() })
	return r
}

// An answer is a response as far as it arrived.
type answer struct {
	status          int
	header, trailer http.Header
	body            string
	err             error
}

func (r *rig) open(ctx context.Context, method, target, body string, header ...string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, "http://"+r.addr+target, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	return r.client.Do(req)
}

func (r *rig) do(method, target, body string, header ...string) answer {
	return read(r.open(r.t.Context(), method, target, body, header...))
}

func (r *rig) post(key string, header ...string) answer {
	return r.do(http.MethodPost, "/orders", "", append(header, "Idempotency-Key", key)...)
}

// raw sends a request line that net/http's client would tidy.
func (r *rig) raw(line string) answer {
	conn, err := new(net.Dialer).DialContext(r.t.Context(), "tcp", r.addr)
	check(r.t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, line+" HTTP/1.1\r\nHost: shop.test\r\n\r\n")
	check(r.t, err)
	return read(http.ReadResponse(bufio.NewReader(conn), nil))
}

func read(res *http.Response, err error) answer {
	if err != nil {
		return answer{err: err}
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	return answer{res.StatusCode, res.Header, res.Trailer, string(body), err}
}

func (r *rig) wantRuns(want int32) {
	r.t.Helper()
	if got := r.runs.Load(); got != want {
		r.t.Errorf("the upstream got %d requests, want %d", got, want)
	}
}

func (r *rig) wantState(key string, want onceward.State) {
	r.t.Helper()
	entry, err := r.guard.Get(r.t.Context(), "http", key)
	check(r.t, err)
	if entry.State != want {
		r.t.Errorf("key %q is %s, want %s", key, entry.State, want)
	}
}

func (a answer) want(t *testing.T, status int, body string) {
	t.Helper()
	if a.err != nil || a.status != status || a.body != body {
		t.Errorf("got %d %q (%v), want %d %q", a.status, a.body, a.err, status, body)
	}
}

func (a answer) wantProblem(t *testing.T, status int, name string, retryable bool) {
	t.Helper()
	var p problem.Problem
	if json.Unmarshal([]byte(a.body), &p) != nil || a.header.Get("Content-Type") != problem.MediaType ||
		a.status != status || p.Name() != name || p.Retryable != retryable {
		t.Errorf("got %d %s (%v), want %d %s with retryable %t", a.status, a.body, a.err, status, name, retryable)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func receive[T any](t *testing.T, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(patience):
		t.Error("still waiting after", patience)
	}
	return v
}

func say(w http.ResponseWriter, text string) { _, _ = io.WriteString(w, text) }

func flush(w http.ResponseWriter) { _ = http.NewResponseController(w).Flush() }

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func neverAnswer(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
