package adaptertest

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/store/memstore"
)

// A Probe is told what happens inside a router.
type Probe struct {
	runs   atomic.Int32
	logged chan int
}

// Ran counts a run of the handler.
func (p *Probe) Ran() { p.runs.Add(1) }

// Logged takes the status of a request, as middleware outside the adapter sees it.
func (p *Probe) Logged(status int) { p.logged <- status }

// A Reply is what a client got.
type Reply struct {
	Status   int
	Body     string
	Replayed bool
}

// A Server serves one handler behind an adapter, until its test ends.
type Server struct {
	t     *testing.T
	http  *httptest.Server
	probe *Probe
}

// Serve starts a server with a Guard of its own.
func (a Adapter[H]) Serve(t *testing.T, handler H, opts ...oncehttp.Option) *Server {
	t.Helper()
	return a.serveInside(t, func(router http.Handler) http.Handler { return router }, handler, opts...)
}

func (a Adapter[H]) serveInside(t *testing.T, outer func(http.Handler) http.Handler, handler H, opts ...oncehttp.Option) *Server {
	t.Helper()
	probe := &Probe{logged: make(chan int, 10)}
	router, err := a.Route(newGuard(t), probe, handler, opts...)
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{t, httptest.NewServer(outer(router)), probe}
	t.Cleanup(s.http.Close)
	return s
}

func newGuard(t *testing.T) *onceward.Guard {
	t.Helper()
	g, err := onceward.New(memstore.New(), onceward.Logger(slog.New(slog.DiscardHandler)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = g.Shutdown(context.Background()) })
	return g
}

// Send posts the body "order" as user, with no key if key is empty.
func (s *Server) Send(key, user string) (*http.Response, error) {
	r, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.http.URL, strings.NewReader("order"))
	if err != nil {
		return nil, err
	}
	r.Header.Set("User", user)
	if key != "" {
		r.Header.Set("Idempotency-Key", key)
	}
	return s.http.Client().Do(r)
}

// Post is Send for a response that must arrive whole.
func (s *Server) Post(key, user string) Reply {
	s.t.Helper()
	resp, err := s.Send(key, user)
	if err != nil {
		s.t.Fatal(err)
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	return Reply{resp.StatusCode, strings.TrimSpace(string(body)), resp.Header.Get("Idempotent-Replayed") == "true"}
}

// Expect posts, and fails the test on any other reply than want.
func (s *Server) Expect(key, user string, want Reply) {
	s.t.Helper()
	if got := s.Post(key, user); got != want {
		s.t.Errorf("got %+v, want %+v", got, want)
	}
}

// TakeOver hijacks w's connection, and answers 418 on it.
func TakeOver(w http.ResponseWriter) error {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	_, err = io.WriteString(conn, "HTTP/1.1 418 Teapot\r\nContent-Length: 0\r\n\r\n")
	return err
}
