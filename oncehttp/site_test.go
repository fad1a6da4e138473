package oncehttp_test

import (
	"context"
	"encoding/json"
	"fmt"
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

// A site is a real server with one guarded handler. Its exported fields are
// optional, and are set before start.
type site struct {
	HTTP2 bool
	Store onceward.Store
	Log   slog.Handler
	Outer func(w http.ResponseWriter, r *http.Request, next http.Handler)

	t      *testing.T
	server *httptest.Server
	guard  *onceward.Guard
	runs   atomic.Int32
}

// overBothProtocols runs test with a site for HTTP/1.1, and one for HTTP/2.
func overBothProtocols(t *testing.T, test func(*testing.T, *site)) {
	t.Helper()
	t.Run("HTTP1", func(t *testing.T) { test(t, &site{t: t}) })
	t.Run("HTTP2", func(t *testing.T) { test(t, &site{t: t, HTTP2: true}) })
}

func startSite(t *testing.T, h http.HandlerFunc, opts ...oncehttp.Option) *site {
	t.Helper()
	return (&site{t: t}).start(h, opts...)
}

func (s *site) start(h http.HandlerFunc, opts ...oncehttp.Option) *site {
	s.t.Helper()
	if s.Store == nil {
		s.Store = memstore.New()
	}
	if s.Log == nil {
		s.Log = slog.DiscardHandler
	}
	var err error
	s.guard, err = onceward.New(s.Store, onceward.Logger(slog.New(s.Log)))
	s.must(err)
	once, err := oncehttp.Middleware(s.guard, opts...)
	s.must(err)
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.runs.Add(1)
		h(w, r)
	})
	next := once(mux)
	s.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.Outer == nil {
			next.ServeHTTP(w, r)
		} else {
			s.Outer(w, r, next)
		}
	}))
	s.server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	s.server.EnableHTTP2 = s.HTTP2
	if s.HTTP2 {
		s.server.StartTLS()
	} else {
		s.server.Start()
	}
	s.server.Client().Transport.(*http.Transport).DisableCompression = true
	s.t.Cleanup(func() {
		s.server.Close()
		_ = s.guard.Shutdown(s.t.Context()) // the context has ended: nothing is left to wait for
	})
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// open sends a request such as "POST /a", with headers such as "Name: value". The
// client cannot rewind the body, and so never resends by itself.
func (s *site) open(ctx context.Context, line, body string, headers ...string) (*http.Response, error) {
	method, target, _ := strings.Cut(line, " ")
	r, err := http.NewRequestWithContext(ctx, method, s.server.URL+target, io.MultiReader(strings.NewReader(body)))
	if err != nil {
		return nil, err
	}
	r.ContentLength = int64(len(body))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	r.Host = r.Header.Get("Host")
	return s.server.Client().Do(r)
}

const keyK = "Idempotency-Key: k"

// An answer is a response that has been read to its end, or to err.
type answer struct {
	t               *testing.T
	status          int
	header, trailer http.Header
	body            string
	err             error
}

func (s *site) sendContext(ctx context.Context, line, body string, headers ...string) answer {
	resp, err := s.open(ctx, line, body, headers...)
	if err != nil {
		return answer{t: s.t, err: err}
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return answer{s.t, resp.StatusCode, resp.Header, resp.Trailer, string(data), err}
}

func (s *site) send(line, body string, headers ...string) answer {
	return s.sendContext(s.t.Context(), line, body, headers...)
}

// post sends the same request each time, with the key k.
func (s *site) post(headers ...string) answer {
	return s.send("POST /", "order", append(headers, keyK)...)
}

func (s *site) wantRuns(want int32) {
	s.t.Helper()
	if got := s.runs.Load(); got != want {
		s.t.Errorf("the handler ran %d times, want %d", got, want)
	}
}

func (a answer) want(status int, body, replayed string) answer {
	a.t.Helper()
	if got := a.header.Get("Idempotent-Replayed"); a.err != nil || a.status != status || a.body != body || got != replayed {
		a.t.Errorf("got %d %.200q (replayed %q, error %v), want %d %.200q (replayed %q)", a.status, a.body, got, a.err, status, body, replayed)
	}
	return a
}

func (a answer) wantFresh(status int, body string) answer {
	a.t.Helper()
	return a.want(status, body, "")
}

func (a answer) wantReplay(status int, body string) answer {
	a.t.Helper()
	return a.want(status, body, "true")
}

func (a answer) wantHeader(name string, values ...string) answer {
	a.t.Helper()
	if got := a.header[name]; fmt.Sprintf("%q", got) != fmt.Sprintf("%q", values) {
		a.t.Errorf("%s is %q, want %q", name, got, values)
	}
	return a
}

func (a answer) wantProblem(status int, name string, retryable bool) answer {
	a.t.Helper()
	var p map[string]any
	err := json.Unmarshal([]byte(a.body), &p)
	if detail, _ := p["detail"].(string); err != nil || a.status != status || detail == "" ||
		p["status"] != float64(status) || p["type"] != "urn:onceward:"+name || p["retryable"] != retryable {
		a.t.Errorf("got %d %.300q (error %v), want %d %s, retryable %v", a.status, a.body, a.err, status, name, retryable)
	}
	return a.wantHeader("Content-Type", "application/problem+json")
}

func answerWith(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			w.Header().Add(name, value)
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func echoBody(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = w.Write(body)
}

func writeAndFlush(w http.ResponseWriter, text string) {
	_, _ = io.WriteString(w, text)
	w.(http.Flusher).Flush()
}

// recoverTo500 is recovery middleware of the kind that swallows every panic.
func recoverTo500(w http.ResponseWriter, r *http.Request, next http.Handler) {
	defer func() {
		if recover() != nil {
			answerWith(500, "recovered")(w, r)
		}
	}()
	next.ServeHTTP(w, r)
}

// A watchedStore calls before ahead of each write, which fails if it does.
type watchedStore struct {
	onceward.Store
	before func(old uint64) error
}

func (s watchedStore) Swap(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
	if err := s.before(old); err != nil {
		return onceward.Record{}, err
	}
	return s.Store.Swap(ctx, old, rec)
}
