//go:build unix

package deploy_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/test/harness"
)

func holdUntil(finish <-chan struct{}) func(*http.Request) {
	return func(r *http.Request) {
		select {
		case <-finish:
		case <-r.Context().Done():
		}
	}
}

func TestDuringTheDelayItIsNotReadyServesAndDeliversNothing(t *testing.T) {
	upstream, store, admin := harness.StartUpstream(t, nil), harness.SQLite(t), testserver.FreeAddr(t)
	flags := []string{"--journal", t.TempDir(), "--defer", "/orders", "--log-format", "json"}
	proxy := harness.StartProxy(t, upstream.URL, store, append(flags, "--admin", admin, "--shutdown-delay", "1h")...)
	if a := order(plain, proxy.URL, "before"); a.StatusCode != http.StatusCreated || a.Close {
		t.Fatalf("before the signal: %+v", a)
	}
	proxy.Signal(syscall.SIGTERM)
	awaitLine(t, proxy, "still serving")
	send(plain, http.MethodGet, "http://"+admin+"/readyz", "").want(t, 503, "stopping")
	order(plain, proxy.URL, "deferred", "Prefer", "respond-async").want(t, 202, "pending")
	for i := range 20 {
		if a := order(plain, proxy.URL, strconv.Itoa(i)); a.StatusCode != http.StatusCreated || !a.Close {
			t.Fatalf("during the delay: %+v", a)
		}
	}
	time.Sleep(300 * time.Millisecond) // time for a delivery that must not start
	proxy.Signal(syscall.SIGTERM)
	proxy.Wait()
	if upstream.Runs("deferred") != 0 {
		t.Error("a delivery started after the signal")
	}
	harness.StartProxy(t, upstream.URL, store, flags...)
	harness.Eventually(t, "the next proxy to deliver", func() bool { return upstream.Runs("deferred") == 1 })
}

func TestDrainFollowsTheDelay(t *testing.T) {
	finish := make(chan struct{})
	upstream := harness.StartUpstream(t, holdUntil(finish))
	proxy := harness.StartProxy(t, upstream.URL, "memory:", "--shutdown-delay", "50ms", "--log-format", "json")
	answered := make(chan answer, 1)
	go func() { answered <- order(plain, proxy.URL, "k") }()
	harness.Eventually(t, "the order to run", func() bool { return upstream.Total() == 1 })
	proxy.Signal(syscall.SIGTERM)
	awaitLine(t, proxy, "draining")
	close(finish)
	(<-answered).want(t, 201, "order")
	if code := proxy.Wait(); code != 0 {
		t.Errorf("exit code %d:\n%s", code, proxy.Log())
	}
}

func TestDuringTheDelayHTTP2ClientsAreServedOnNewConnections(t *testing.T) {
	id, peers := newIdentity(t), map[string]bool{}
	flags := append(id.install(t, t.TempDir()), "--shutdown-delay", "1h", "--log-format", "json")
	proxy, client := harness.StartProxy(t, harness.StartUpstream(t, nil).URL, "memory:", flags...), id.client(t, true)
	trace := &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) { peers[c.Conn.LocalAddr().String()] = true }}
	proxy.Signal(syscall.SIGTERM)
	awaitLine(t, proxy, "still serving")
	harness.Eventually(t, "the client to connect anew", func() bool {
		req, err := http.NewRequestWithContext(httptrace.WithClientTrace(t.Context(), trace), http.MethodGet, proxy.URL, nil)
		check(t, err)
		res, err := client.Do(req)
		check(t, err)
		_, err = io.Copy(io.Discard, res.Body)
		check(t, errors.Join(err, res.Body.Close()))
		return len(peers) > 2
	})
}
