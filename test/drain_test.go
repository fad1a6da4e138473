//go:build unix

package test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/coder/websocket"

	"github.com/onceward/onceward/test/harness"
)

// drainWithOrderRunning returns once the proxy has stopped accepting.
func drainWithOrderRunning(t *testing.T, proxy *harness.Proxy, upstream *harness.Upstream) <-chan harness.Answer {
	t.Helper()
	answered := make(chan harness.Answer, 1)
	go func() { answered <- proxy.Order("k") }()
	harness.Eventually(t, "the order to run", func() bool { return upstream.Total() == 1 })
	proxy.Signal(syscall.SIGTERM)
	harness.Eventually(t, "the drain", func() bool { return strings.Contains(proxy.Log(), "draining") })
	return answered
}

func TestSIGTERMLetsRunningRequestsFinishAndBeStored(t *testing.T) {
	finish := make(chan struct{})
	upstream, store := harness.StartUpstream(t, holdUntil(finish)), harness.SQLite(t)
	proxy := harness.StartProxy(t, upstream.URL, store)
	answered := drainWithOrderRunning(t, proxy, upstream)
	close(finish)

	first := <-answered
	if code := proxy.Wait(); code != 0 || first.Status != http.StatusCreated {
		t.Errorf("exit code %d, and the client got %+v", code, first)
	}
	if again := harness.StartProxy(t, upstream.URL, store).Order("k"); !again.Replayed || again.Body != first.Body {
		t.Errorf("after a restart, the retry got %+v", again)
	}
}

func TestSIGHUPIsLoggedAndStopsNothing(t *testing.T) {
	finish := make(chan struct{})
	upstream := harness.StartUpstream(t, holdUntil(finish))
	proxy := harness.StartProxy(t, upstream.URL, harness.SQLite(t))
	hangUp := func(times int) {
		proxy.Signal(syscall.SIGHUP)
		harness.Eventually(t, "the log to tell", func() bool { return strings.Count(proxy.Log(), "SIGHUP") == times })
	}
	hangUp(1)
	answered := drainWithOrderRunning(t, proxy, upstream)
	hangUp(2)
	close(finish)
	if a, code := <-answered, proxy.Wait(); code != 0 || a.Status != http.StatusCreated {
		t.Errorf("exit code %d, and the client got %+v", code, a)
	}
}

func TestSecondSignalStopsAtOnce(t *testing.T) {
	upstream := harness.StartUpstream(t, holdUntil(nil))
	proxy := harness.StartProxy(t, upstream.URL, harness.SQLite(t))
	answered := drainWithOrderRunning(t, proxy, upstream)
	proxy.Signal(syscall.SIGTERM)
	if code, a := proxy.Wait(), <-answered; code == 0 || a.Err == nil {
		t.Errorf("exit code %d, and the client got %+v", code, a)
	}
}

func TestNoDeliveryStartsAfterSIGTERM(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits out a drain")
	}
	const backlog, deliverers = 40, 16
	finish := make(chan struct{})
	upstream, store := harness.StartUpstream(t, holdUntil(finish)), harness.SQLite(t)
	flags := []string{"--journal", t.TempDir(), "--defer", "/orders", "--drain-timeout", "2s"}
	proxy := harness.StartProxy(t, upstream.URL, store, flags...)
	stalled, err := net.Dial("tcp", strings.TrimPrefix(proxy.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer stalled.Close()
	_, _ = io.WriteString(stalled, "POST /orders HTTP/1.1\r\nHost: shop\r\nIdempotency-Key: stalled\r\nContent-Length: 9\r\n\r\ntea")
	for i := range backlog {
		proxy.Send(http.MethodPost, "/orders", "tea", "Idempotency-Key", strconv.Itoa(i), "Prefer", "respond-async")
	}
	harness.Eventually(t, "the first deliveries", func() bool { return upstream.Total() == deliverers })
	proxy.Signal(syscall.SIGTERM)
	harness.Eventually(t, "the drain", func() bool { return strings.Contains(proxy.Log(), "draining") })
	close(finish)
	if code := proxy.Wait(); code != 0 || upstream.Total() != deliverers {
		t.Errorf("exit code %d, after %d deliveries:\n%s", code, upstream.Total(), proxy.Log())
	}
	harness.StartProxy(t, upstream.URL, store, flags...)
	harness.Eventually(t, "the rest", func() bool { return upstream.Total() == backlog })
}

func TestWebSocketOutlivesTheTimeoutAndDoesNotHoldUpADrain(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer func() { _ = conn.CloseNow() }()
		for {
			kind, message, err := conn.Read(r.Context())
			if err != nil || conn.Write(r.Context(), kind, message) != nil {
				return
			}
		}
	}))
	t.Cleanup(upstream.Close)
	proxy := harness.StartProxy(t, upstream.URL, "memory:", "--timeout", "1ns", "--drain-timeout", "1h")

	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	conn, _, err := websocket.Dial(ctx, proxy.URL, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.CloseNow() }()
	for _, message := range []string{"one", "two"} {
		if err := conn.Write(ctx, websocket.MessageText, []byte(message)); err != nil {
			t.Fatal(err)
		}
		if _, echo, err := conn.Read(ctx); err != nil || string(echo) != message {
			t.Fatalf("sent %q, and got %q (%v)", message, echo, err)
		}
	}
	proxy.Signal(syscall.SIGINT)
	if code := proxy.Wait(); code != 0 {
		t.Errorf("exit code %d:\n%s", code, proxy.Log())
	}
}
