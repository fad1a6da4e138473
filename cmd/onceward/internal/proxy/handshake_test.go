package proxy

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/oncehttp"
)

func (r *rig) order(key string) answer {
	return r.do(http.MethodPost, "/orders", "tea", "Idempotency-Key", key)
}

func echoBody(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	say(w, string(body))
}

// die closes the connection at once. After a panic, the server would wait for the body first.
func die(w http.ResponseWriter, _ *http.Request) {
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		_ = conn.Close()
	}
}

// startOnWire starts a proxy whose upstream reads one header from each connection,
// and leaves the rest to serve. net/http's server would send 100 Continue by itself.
func startOnWire(t *testing.T, cfg Config, serve func(net.Conn, *http.Request)) *rig {
	t.Helper()
	ln, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	var serving sync.WaitGroup
	t.Cleanup(func() {
		_ = ln.Close()
		serving.Wait()
	})
	r := prepare(t, nil)
	serving.Go(func() {
		for {
			conn, err := ln.Accept()
			if err != nil {
				return
			}
			serving.Go(func() {
				defer conn.Close()
				if req, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
					r.runs.Add(1)
					serve(conn, req)
				}
			})
		}
	})
	cfg.Upstream, cfg.Handshake = &url.URL{Host: ln.Addr().String()}, true
	return r.start(cfg)
}

func echoOnWire(conn net.Conn, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
}

func TestHandshakeSendsAgainWhatWasNeverAskedFor(t *testing.T) {
	for name, body := range map[string]func(string) io.Reader{
		"with a length": func(s string) io.Reader { return strings.NewReader(s) },
		"in chunks":     func(s string) io.Reader { return io.MultiReader(strings.NewReader(s)) },
	} {
		t.Run(name, func(t *testing.T) {
			var tries atomic.Int32
			r := start(t, Config{Handshake: true}, func(w http.ResponseWriter, r *http.Request) {
				if tries.Add(1) < handshakeTries {
					die(w, r)
					return
				}
				w.Header()["Content-Type"] = nil
				echoBody(w, r)
			})
			ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
				Got1xxResponse: func(status int, _ textproto.MIMEHeader) error { return fmt.Errorf("the client got %d", status) },
			})
			text := strings.Repeat("tea", 100_000)
			req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+r.addr, body(text))
			check(t, err)
			req.Header.Set("Idempotency-Key", "k")
			got := read(r.client.Do(req))
			if got.err != nil || got.body != text || got.header["Content-Type"] != nil {
				t.Errorf("got %d with %d bytes and %v (%v)", got.status, len(got.body), got.header, got.err)
			}
			r.wantState("k", onceward.StateDone)
		})
	}
}

func TestHandshakeReleasesTheKeyAfterItsLastTry(t *testing.T) {
	r := start(t, Config{Handshake: true}, die)
	r.order("k").wantProblem(t, http.StatusBadGateway, "upstream-unreachable", true)
	r.wantRuns(handshakeTries)
	r.wantState("k", onceward.StateAbsent)
}

func TestHandshakeLeavesRealDoubt(t *testing.T) {
	for name, serve := range map[string]func(net.Conn, *http.Request){
		"it asked":              func(c net.Conn, _ *http.Request) { fmt.Fprint(c, "HTTP/1.1 100 Continue\r\n\r\n") },
		"it began to answer":    func(c net.Conn, _ *http.Request) { fmt.Fprint(c, "HTTP/1.1 20") },
		"the body went unasked": func(_ net.Conn, r *http.Request) { _, _ = io.ReadAll(r.Body) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := startOnWire(t, Config{}, serve)
			r.order("k").wantProblem(t, http.StatusBadGateway, "outcome-unknown", false)
			r.wantRuns(1)
			r.wantState("k", onceward.StateInDoubt)
		})
	}
}

func TestHandshakeIsOnlyForGuardedBodies(t *testing.T) {
	r := start(t, Config{Handshake: true}, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Expect") != "" {
			t.Error("the request has an Expect header")
		}
		die(w, r)
	})
	r.post("empty").wantProblem(t, http.StatusBadGateway, "outcome-unknown", false)
	r.do(http.MethodPost, "/orders", "no key").wantProblem(t, http.StatusBadGateway, "outcome-unknown", false)
	emptyChunks, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+r.addr, io.MultiReader())
	check(t, err)
	emptyChunks.Header.Set("Idempotency-Key", "chunks")
	read(r.client.Do(emptyChunks)).wantProblem(t, http.StatusBadGateway, "outcome-unknown", false)
	r.wantRuns(3)
}

func TestHandshakeWithAnUpstreamThatNeverAsks(t *testing.T) {
	t.Parallel()
	r := startOnWire(t, Config{}, echoOnWire)
	r.order("k").want(t, http.StatusOK, "tea")
	r.wantRuns(1)
}

// A server that is stopping leaves a connection in its accept queue until it exits.
func TestHandshakeWaitsLongerForAnUpstreamThatIsKnownToAsk(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	r := start(t, Config{Handshake: true}, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 2 {
			time.Sleep(shortHold * 3 / 2)
			die(w, r)
			return
		}
		echoBody(w, r)
	})
	r.order("first").want(t, http.StatusOK, "tea")
	r.order("queued").want(t, http.StatusOK, "tea")
}

func TestHandshakeLeavesATimeoutInDoubt(t *testing.T) {
	t.Parallel()
	r := startOnWire(t, Config{Options: []oncehttp.Option{oncehttp.Timeout(shortHold)}}, func(c net.Conn, _ *http.Request) {
		_, _ = io.Copy(io.Discard, c)
	})
	r.order("k").wantProblem(t, http.StatusGatewayTimeout, "outcome-unknown", false)
	r.wantState("k", onceward.StateInDoubt)
}

func TestHandshakeHoldsABodyForHalfOfItsTimeAtMost(t *testing.T) {
	var h handshaker
	h.asks.Store(true)
	ctx, cancel := context.WithTimeout(t.Context(), longHold)
	defer cancel()
	if got := h.holdFor(ctx); got > longHold/2 {
		t.Errorf("it is held for %v of %v", got, longHold)
	}
}

func TestHandshakeStoresAnAnswerThatComesWithoutAsking(t *testing.T) {
	text := strings.Repeat("cancelled", 50_000)
	r := start(t, Config{Handshake: true}, func(w http.ResponseWriter, _ *http.Request) { say(w, text) })
	for range 2 {
		if got := r.order("k"); got.err != nil || got.body != text {
			t.Errorf("got %d with %d bytes (%v)", got.status, len(got.body), got.err)
		}
	}
	r.wantRuns(1)
}

func TestHandshakeSendsTheBodyToAnUpstreamThatAnswersAsItReads(t *testing.T) {
	r := startOnWire(t, Config{}, func(c net.Conn, r *http.Request) {
		fmt.Fprint(c, "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n")
		_, _ = io.Copy(c, r.Body)
	})
	r.order("k").want(t, http.StatusOK, "tea")
}

func TestHandshakeThatIsRefusedIsLeftOut(t *testing.T) {
	for _, rest := range []string{"Connection: close\r\n\r\n", "Content-Length: 0\r\n\r\n", "Content-Length: 2\r\n\r\nno"} {
		r := startOnWire(t, Config{}, func(c net.Conn, r *http.Request) {
			if r.Header.Get("Expect") == "" {
				echoOnWire(c, r)
				return
			}
			fmt.Fprint(c, "HTTP/1.1 417 Expectation Failed\r\n"+rest)
			if body, _ := io.ReadAll(r.Body); len(body) > 0 {
				t.Errorf("after 417 with %q, the body came", rest)
			}
		})
		r.order("k").want(t, http.StatusOK, "tea")
		r.wantRuns(2)
	}
}

func TestHeldBodyIsEitherReadOrWithdrawn(t *testing.T) {
	for i := range 2000 {
		source, closed := strings.NewReader("tea"), make(chan struct{})
		body := newHeldBody(source, time.Duration(i%20)*time.Microsecond)
		body.closed = closed
		var reading sync.WaitGroup
		reading.Go(func() { _, _ = io.ReadAll(body) })
		time.Sleep(time.Duration(i%7) * time.Microsecond)
		withdrawn := body.withdraw()
		close(closed)
		reading.Wait()
		if unread := source.Len() > 0; withdrawn != unread {
			t.Fatalf("withdrawn is %t, and unread is %t", withdrawn, unread)
		}
	}
}
