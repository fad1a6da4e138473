package oncehttp_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/store/memstore"
)

// A pipeServer is a real HTTP server on connections in memory, so that time can be
// fake. It answers for every host, and notes each request as "HOST KEY BODY".
type pipeServer struct {
	*http.Transport
	conns chan net.Conn
	close func()

	mu   sync.Mutex
	seen []string
}

func servePipes(t *testing.T, handle http.HandlerFunc) *pipeServer {
	s := &pipeServer{conns: make(chan net.Conn)}
	s.close = sync.OnceFunc(func() { close(s.conns) })
	s.Transport = &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		s.conns <- far
		return near, nil
	}}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		s.mu.Lock()
		s.seen = append(s.seen, r.Host+" "+strings.Join(r.Header["Idempotency-Key"], ",")+" "+string(body))
		s.mu.Unlock()
		handle(w, r)
	})}
	go func() { _ = server.Serve(s) }()
	t.Cleanup(func() { server.Close() })
	return s
}

func (s *pipeServer) Accept() (net.Conn, error) {
	if conn, ok := <-s.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (s *pipeServer) Close() error   { s.close(); return nil }
func (s *pipeServer) Addr() net.Addr { return &net.TCPAddr{} }

func (s *pipeServer) take() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := s.seen
	s.seen = nil
	return seen
}

func unavailable(w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(http.StatusServiceUnavailable)
}

// order posts "tea", and returns the status and the body.
func order(ctx context.Context, transport http.RoundTripper, changes ...func(*http.Request)) (int, string, error) {
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://shop/", strings.NewReader("tea"))
	for _, change := range changes {
		change(req)
	}
	res, err := (&http.Client{Transport: transport}).Do(req)
	if err != nil {
		return 0, "", err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	return res.StatusCode, string(body), err
}

func TestTheRetryRule(t *testing.T) {
	var cases []struct {
		Name, Body    string
		Status, After int
		Headers       map[string]string
		Retry         bool
	}
	data, err := os.ReadFile("testdata/retry-rule.json")
	if err := errors.Join(err, json.Unmarshal(data, &cases)); err != nil || len(cases) == 0 {
		t.Fatal(err)
	}
	for _, tc := range cases {
		synctest.Test(t, func(t *testing.T) {
			s := servePipes(t, func(w http.ResponseWriter, _ *http.Request) {
				for name, value := range tc.Headers {
					w.Header().Set(name, value)
				}
				w.WriteHeader(tc.Status)
				_, _ = io.WriteString(w, tc.Body)
			})
			began := time.Now()
			status, body, err := order(t.Context(), &oncehttp.Transport{Base: s, MaxAttempts: 2})
			extra, seen := time.Since(began)-time.Duration(tc.After)*time.Second, s.take()
			if (len(seen) == 2) != tc.Retry || extra < 0 || extra > time.Second/2 || status != tc.Status || body != tc.Body || err != nil {
				t.Errorf("%s (%d): sent %q in %v, and got %d %q, %v", tc.Name, tc.Status, seen, time.Since(began), status, body, err)
			}
		})
	}
}

func TestRetriesAreBoundedAndHaveOneKeyAndBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := servePipes(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }), time.Now()
		_, _, err := order(t.Context(), &oncehttp.Transport{Base: &oncehttp.Transport{Base: s}, MaxDelay: 2 * time.Second})
		seen, most := s.take(), 7500*time.Millisecond
		uuid := regexp.MustCompile(`^shop \w{8}-\w{4}-4\w{3}-[89ab]\w{3}-\w{12} tea$`)
		if d := time.Since(began); err == nil || len(seen) != 6 || len(slices.Compact(seen)) != 1 || !uuid.MatchString(seen[0]) || d < most/2 || d > most {
			t.Errorf("sent %q in %v, and got %v", seen, d, err)
		}
	})
}

func TestEachRequestHasItsOwnKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // in which no time passes
		s := servePipes(t, func(http.ResponseWriter, *http.Request) {})
		for range 1000 {
			_, _, _ = order(t.Context(), &oncehttp.Transport{Base: s})
		}
		if n := len(slices.Compact(slices.Sorted(slices.Values(s.take())))); n != 1000 {
			t.Errorf("%d keys", n)
		}
	})
}

func TestWhatTheCallerDecides(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*http.Request)
		want   []string
	}{
		"a key in the context":  {func(*http.Request) {}, []string{"shop ctx tea", "shop ctx tea"}},
		"a header in any case":  {func(r *http.Request) { r.Header["idempotency-KEY"] = []string{"own"} }, []string{"shop own tea", "shop own tea"}},
		"a body for one use":    {func(r *http.Request) { r.GetBody = nil }, []string{"shop ctx tea"}},
		"another method":        {func(r *http.Request) { r.Method = http.MethodPut }, []string{"shop  tea"}},
		"a key that is no text": {func(r *http.Request) { r.Header.Set("Idempotency-Key", "a\nb") }, nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := servePipes(t, unavailable)
			var req *http.Request
			_, _, err := order(oncehttp.WithKey(t.Context(), "ctx"), &oncehttp.Transport{Base: s, MaxAttempts: 2}, tc.change, func(r *http.Request) { req = r })
			if seen := s.take(); !slices.Equal(seen, tc.want) || (err != nil) != (tc.want == nil) || req.Header.Get("Idempotency-Key") == "ctx" {
				t.Errorf("%s: sent %q, got %v, and left the caller %v", name, seen, err, req.Header)
			}
		})
	}
}

func TestATimeoutAndThenInProgressEndWithTheResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, _ := onceward.New(memstore.New())
		once, _ := oncehttp.Middleware(g, oncehttp.Wait(0))
		runs := 0
		s := servePipes(t, once(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			runs++
			time.Sleep(5 * time.Second)
			_, _ = io.WriteString(w, "made")
		})).ServeHTTP)
		_, body, err := order(t.Context(), &oncehttp.Transport{Base: s, AttemptTimeout: time.Second})
		if seen := s.take(); body != "made" || err != nil || runs != 1 || len(seen) < 3 {
			t.Errorf("got %q, %v from %d runs of %q", body, err, runs, seen)
		}
	})
}

func TestCancellingStopsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := servePipes(t, unavailable), time.Now()
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Millisecond, cancel)
		if _, _, err := order(ctx, &oncehttp.Transport{Base: s}); !errors.Is(err, context.Canceled) || time.Since(began) != time.Millisecond || len(s.take()) != 1 {
			t.Errorf("got %v after %v", err, time.Since(began))
		}
	})
}

func TestAKeyFollowsARedirectOnlyToItsOwnOrAListedOrigin(t *testing.T) {
	for _, own := range []string{"", "own"} {
		for target, keyed := range map[string]bool{"http://SHOP:80/new": true, "http://listed/new": true, "http://other/new": false, "http://shop:81/new": false} {
			synctest.Test(t, func(t *testing.T) {
				s := servePipes(t, func(w http.ResponseWriter, r *http.Request) {
					if r.URL.Path == "/" {
						http.Redirect(w, r, target, http.StatusTemporaryRedirect)
					} else {
						unavailable(w, r)
					}
				})
				transport := &oncehttp.Transport{Base: s, MaxAttempts: 2, RedirectOrigins: []string{"http://listed"}}
				_, _, _ = order(t.Context(), transport, func(r *http.Request) { r.Header.Set("Idempotency-Key", own) })
				var keys []string
				for _, seen := range s.take() {
					keys = append(keys, strings.Split(seen, " ")[1])
				}
				want := []string{keys[0], ""}
				if keyed {
					want = []string{keys[0], keys[0], keys[0]}
				}
				if keys[0] == "" || !slices.Equal(keys, want) {
					t.Errorf("to %s: keys %q", target, keys)
				}
			})
		}
	}
}

func TestAnUntrustedServerIsNotTriedAgain(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	// A retry would wait far longer than the test can.
	_, err := (&http.Client{Transport: &oncehttp.Transport{FirstDelay: time.Hour, MaxDelay: time.Hour}}).Post(server.URL, "", nil)
	if err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("got %v", err)
	}
}

func TestARequestMadeWithAResponsesContextGetsItsOwnKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := servePipes(t, func(http.ResponseWriter, *http.Request) {})
		transport := &oncehttp.Transport{Base: s}
		res, err := (&http.Client{Transport: transport}).Post("http://shop/", "", strings.NewReader("tea"))
		if err == nil {
			res.Body.Close()
			_, _, err = order(res.Request.Context(), transport)
		}
		if seen := s.take(); err != nil || seen[0] == seen[1] || len(seen[0]) != len(seen[1]) {
			t.Errorf("sent %q, %v", seen, err)
		}
	})
}
