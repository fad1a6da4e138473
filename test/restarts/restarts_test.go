// Package restarts restarts real servers behind the real proxy, as a deploy does.
package restarts

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/test/harness"
)

const (
	restarts = 20
	clients  = 8
)

func TestGracefulRestartsLeaveNoDoubt(t *testing.T) {
	t.Parallel()
	// These mostly wait, so they all run at once, and not as few at a time as t.Parallel allows.
	var subtests sync.WaitGroup
	defer subtests.Wait()
	for name, start := range map[string]func(*testing.T) *testserver.Server{
		"Go":                goServer,
		"Express":           express,
		"gunicorn":          gunicorn(),
		"threaded gunicorn": gunicorn("--threads", "4"),
		"uvicorn":           uvicorn,
	} {
		subtests.Go(func() { t.Run(name, func(t *testing.T) { restartUnderLoad(t, start(t)) }) })
	}
}

func restartUnderLoad(t *testing.T, server *testserver.Server) {
	t.Helper()
	// Each stop of Express takes as long as a connection may live.
	l := startLoad(t, server, "--handshake", "--upstream-max-age", "250ms")
	for range restarts {
		l.awaitOrders()
		server.Restart()
	}
	l.awaitOrders()
	l.stop()
	l.wantEachPlacedOnce()
}

// Node goes on serving its open connections, and exits only when they have all closed.
func TestExpressStopsUnderLoadByDefault(t *testing.T) {
	t.Parallel()
	server := express(t)
	l := startLoad(t, server)
	l.awaitOrders()
	server.Kill()
}

// This is why the handshake is not the default.
func TestAHandlerThatActsBeforeItReads(t *testing.T) {
	for name, c := range map[string]struct {
		flags []string
		runs  int32
	}{
		"runs once by default":          {nil, 1},
		"runs twice with the handshake": {[]string{"--handshake"}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			var runs atomic.Int32
			upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				if runs.Add(1) > 1 {
					return
				}
				if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
					_ = conn.Close() // as if the process had died
				}
			}))
			defer upstream.Close()
			proxy := harness.StartProxy(t, upstream.URL, "memory:", c.flags...)
			proxy.Order("k")
			proxy.Order("k")
			if got := runs.Load(); got != c.runs {
				t.Errorf("it ran %d times", got)
			}
		})
	}
}

// A load is clients that place orders, and retry each while the upstream is away.
type load struct {
	t      *testing.T
	server *testserver.Server
	proxy  *harness.Proxy
	stop   func() // lets each client finish its order

	mu      sync.Mutex
	answers map[string]harness.Answer // the last for each key; under mu
}

func startLoad(t *testing.T, server *testserver.Server, flags ...string) *load {
	t.Helper()
	l := &load{t: t, server: server, answers: map[string]harness.Answer{}}
	l.proxy = harness.StartProxy(t, "http://"+server.Addr, "memory:", append(flags, "--log-level", "error")...)
	var stopping atomic.Bool
	var running sync.WaitGroup
	l.stop = func() {
		stopping.Store(true)
		running.Wait()
	}
	t.Cleanup(l.stop)
	for client := range clients {
		running.Go(func() {
			for i := 0; !stopping.Load() && t.Context().Err() == nil; i++ {
				l.order(fmt.Sprint(client, "-", i))
			}
		})
	}
	return l
}

func (l *load) order(key string) {
	send := func() harness.Answer { return l.proxy.Send(http.MethodPost, "/orders", key, "Idempotency-Key", key) }
	answer := send()
	for deadline := time.Now().Add(harness.Patience); answer.Problem == "upstream-unreachable" && time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond)
		answer = send()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.answers[key] = answer
}

func (l *load) answered() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.answers)
}

// awaitOrders returns once the server is under load.
func (l *load) awaitOrders() {
	l.t.Helper()
	enough := l.answered() + 4*clients
	harness.Eventually(l.t, "more orders", func() bool { return l.answered() >= enough })
}

// wantEachPlacedOnce is for a load that has stopped.
func (l *load) wantEachPlacedOnce() {
	l.t.Helper()
	ledger, err := os.ReadFile(filepath.Join(l.server.Dir, "ledger"))
	check(l.t, err)
	runs := map[string]int{}
	for key := range strings.FieldsSeq(string(ledger)) {
		runs[key]++
	}
	for key, answer := range l.answers {
		if answer.Status != http.StatusCreated || answer.Body != key || runs[key] != 1 {
			l.t.Errorf("order %s ran %d times, and got %d %s (%v)", key, runs[key], answer.Status, answer.Problem, answer.Err)
		}
	}
	l.t.Logf("%d orders", len(l.answers))
}
