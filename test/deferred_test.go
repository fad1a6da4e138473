package test

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/test/harness"
)

// A fickleUpstream counts the runs of each order, across its stops and starts.
type fickleUpstream struct {
	addr string
	runs []atomic.Int32
}

func (u *fickleUpstream) start(t *testing.T) (stop func()) {
	ln, err := net.Listen("tcp", u.addr)
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n, _ := strconv.Atoi(r.Header.Get("Idempotency-Key"))
		u.runs[n].Add(1)
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusCreated)
	})}
	go func() { _ = server.Serve(ln) }()
	t.Cleanup(func() { server.Close() })
	return func() { server.Close() }
}

func TestAProxyWhoseJournalIsDeletedRefusesAndIsNotReady(t *testing.T) {
	upstream := &fickleUpstream{addr: testserver.FreeAddr(t), runs: make([]atomic.Int32, 2)}
	dir, admin := t.TempDir(), testserver.FreeAddr(t)
	proxy := harness.StartProxy(t, "http://"+upstream.addr, harness.SQLite(t), "--journal", dir, "--defer", "/orders", "--admin", admin)
	order := func(key string) int {
		return proxy.Send(http.MethodPost, "/orders", "tea", "Idempotency-Key", key).Status
	}
	ready := func() bool {
		res, err := http.Get("http://" + admin + "/readyz")
		if err != nil {
			t.Fatal(err)
		}
		defer res.Body.Close()
		return res.StatusCode == http.StatusOK
	}
	if order("0") != http.StatusAccepted || !ready() || os.RemoveAll(dir) != nil {
		t.Fatal(proxy.Log())
	}
	harness.Eventually(t, "the proxy to notice", func() bool { return !ready() && strings.Contains(proxy.Log(), "ERROR") })
	if again, other := order("0"), order("1"); again != http.StatusServiceUnavailable || other != http.StatusServiceUnavailable {
		t.Errorf("a retry got %d, and a new order %d", again, other)
	}
	upstream.start(t)
	harness.Eventually(t, "the accepted order", func() bool { return upstream.runs[0].Load() == 1 })
}

func TestDeferredRequestsSurviveKillsAndOutages(t *testing.T) {
	if testing.Short() {
		t.Skip("takes long")
	}
	const orders, clients, deliverers, rounds = 10_000, 16, 16, 4
	upstream := &fickleUpstream{addr: testserver.FreeAddr(t), runs: make([]atomic.Int32, orders)}
	store, dir := harness.SQLite(t), t.TempDir()
	var proxy atomic.Pointer[harness.Proxy]
	start := func() {
		proxy.Store(harness.StartProxy(t, "http://"+upstream.addr, store, "--journal", dir, "--defer", "/orders", "--lease", "2s", "--log-level", "error"))
	}
	restart := func() {
		proxy.Load().Kill()
		start()
	}
	list := func(args ...string) map[string]bool {
		var rows []struct{ Key, ID string }
		result := harness.Run(t, dir, append(args, "--json")...)
		if err := json.Unmarshal([]byte(result.Stdout), &rows); err != nil {
			t.Fatal(err, result)
		}
		found := map[string]bool{}
		for _, row := range rows {
			found[row.Key+row.ID] = true
		}
		return found
	}
	start()

	// Each client sends an order until it has a 202 or a final answer, and only as many as are allowed so far.
	var next, allowed, answered, deferred atomic.Int32
	ctx, cancel := context.WithCancel(t.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer cancel()
	for range clients {
		load.Go(func() {
			for n := next.Add(1) - 1; n < orders && ctx.Err() == nil; {
				if n >= allowed.Load() {
					time.Sleep(time.Millisecond)
					continue
				}
				a := proxy.Load().Send(http.MethodPost, "/orders", "tea", "Idempotency-Key", strconv.Itoa(int(n)), "Prefer", "respond-async")
				if a.Status == http.StatusAccepted {
					deferred.Add(1)
				} else if a.Status != http.StatusCreated && a.Problem != "outcome-unknown" {
					time.Sleep(10 * time.Millisecond)
					continue
				}
				answered.Add(1)
				n = next.Add(1) - 1
			}
		})
	}
	const stride = orders / rounds / 4
	amid := func(fault func()) { // lets a stride of orders go, and strikes halfway
		half := allowed.Add(stride) - stride/2
		harness.Eventually(t, "orders", func() bool { return answered.Load() >= half })
		fault()
	}
	for round := range rounds {
		amid(restart)
		if round == 0 && len(list("keys", "list", "--store", store)) > 0 {
			t.Error("keys were claimed while the upstream was down")
		}
		var stop func()
		amid(func() { stop = upstream.start(t) })
		amid(restart)
		amid(stop)
	}
	upstream.start(t)
	load.Wait()
	for deadline := time.Now().Add(4 * harness.Patience); len(list("journal", "list", dir, "--state", "pending")) > 0; time.Sleep(500 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the journal does not drain")
		}
	}
	proxy.Load().Signal(syscall.SIGTERM)
	if code := proxy.Load().Wait(); code != 0 {
		t.Errorf("exit code %d", code)
	}

	doubted, failed := list("keys", "list", "--store", store, "--state", "in-doubt"), list("journal", "list", dir)
	for n := range upstream.runs {
		if runs := upstream.runs[n].Load(); runs > 1 || (runs == 0 && !doubted[strconv.Itoa(n)]) {
			t.Errorf("order %d ran %d times", n, runs)
		}
	}
	t.Logf("%d orders got 202; %d are in doubt", deferred.Load(), len(doubted))
	// In each round, one kill and one stop find deliveries in flight.
	if len(doubted) > 2*rounds*deliverers || len(failed) != len(doubted) {
		t.Errorf("%d keys are in doubt, and %d requests are kept as failed", len(doubted), len(failed))
	}
}
