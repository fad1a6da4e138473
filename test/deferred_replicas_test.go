package test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/test/harness"
)

// A console is the address of a proxy's --admin.
type console string

func (c console) ask(t *testing.T, method, path, body string) string {
	t.Helper()
	req, _ := http.NewRequestWithContext(t.Context(), method, "http://"+string(c)+path, strings.NewReader(body))
	req.Header.Set("Content-Type", "application/json")
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	answer, err := io.ReadAll(res.Body)
	if err != nil || res.StatusCode >= 300 {
		t.Fatalf("%s: %d %s, %v", path, res.StatusCode, answer, err)
	}
	return string(answer)
}

type backlog struct {
	Pending, Failed int
	Rows            []struct{ ID, Key string }
}

func (c console) backlog(t *testing.T) backlog {
	t.Helper()
	var status struct{ Journal backlog }
	if err := json.Unmarshal([]byte(c.ask(t, http.MethodGet, "/api/status", "")), &status); err != nil {
		t.Fatal(err)
	}
	return status.Journal
}

func TestDeferringNeedsSQLOrAJournal(t *testing.T) {
	got := harness.Run(t, t.TempDir(), "proxy", "--upstream", "http://"+testserver.FreeAddr(t), "--listen", "127.0.0.1:0", "--store", "memory:", "--defer", "/")
	if got.Code != 2 || !strings.Contains(got.Stderr, "has no SQL") || !strings.Contains(got.Stderr, "--journal") {
		t.Errorf("got %+v", got)
	}
}

func TestTheConsoleShowsAndSettlesDeferredRequests(t *testing.T) {
	t.Parallel()
	for name, setup := range map[string]func(*testing.T) (store string, flags []string){
		"journal": func(t *testing.T) (string, []string) { return harness.SQLite(t), []string{"--journal", t.TempDir()} },
		"sqlite":  func(t *testing.T) (string, []string) { return harness.SQLite(t), nil },
		"mariadb": func(t *testing.T) (string, []string) { return testserver.MariaDB(t).URL, nil },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store, flags := setup(t)
			upstream := &fickleUpstream{addr: testserver.FreeAddr(t), runs: make([]atomic.Int32, 2)}
			admin := console(testserver.FreeAddr(t))
			proxy := harness.StartProxy(t, "http://"+upstream.addr, store, append(flags, "--defer", "/orders", "--admin", string(admin), "--ttl", "3s")...)
			for _, key := range []string{"0", "1"} {
				if a := proxy.Send(http.MethodPost, "/orders", "tea", "Idempotency-Key", key); a.Status != http.StatusAccepted {
					t.Fatalf("got %+v", a)
				}
			}
			// A slow machine may find it too old already.
			if found := admin.ask(t, http.MethodGet, "/api/keys?key=1", ""); strings.Count(found, `"state"`) != 1 || !strings.Contains(found, `"key":"1"`) {
				t.Errorf("a search found %s", found)
			}
			harness.Eventually(t, "both to be too old", func() bool {
				metrics := admin.ask(t, http.MethodGet, "/metrics", "")
				return strings.Contains(metrics, "onceward_journal_failed 2\n") && strings.Contains(metrics, `onceward_deferred_total{outcome="accepted"} 2`)
			})
			upstream.start(t)
			for _, row := range admin.backlog(t).Rows {
				admin.ask(t, http.MethodPost, map[string]string{"0": "/api/retry", "1": "/api/discard"}[row.Key], `{"ids":["`+row.ID+`"]}`)
			}
			if trail := admin.ask(t, http.MethodGet, "/api/v1/audit", ""); !strings.Contains(trail, `"action":"retry"`) || !strings.Contains(trail, `"action":"discard"`) {
				t.Errorf("the audit trail has %s", trail)
			}
			harness.Eventually(t, "the queue to empty", func() bool { b := admin.backlog(t); return b.Pending+b.Failed == 0 })
			if retried, discarded := upstream.runs[0].Load(), upstream.runs[1].Load(); retried != 1 || discarded != 0 {
				t.Errorf("the retried one ran %d times, and the discarded one %d", retried, discarded)
			}
		})
	}
}

func TestTwoReplicasDeliverEachAcceptedRequestOnceThroughKillsAndOutages(t *testing.T) {
	const orders, clients, rounds = 2400, 8, 3
	store := testserver.Postgres(t).URL
	upstream := &fickleUpstream{addr: testserver.FreeAddr(t), runs: make([]atomic.Int32, orders)}
	var proxies [2]atomic.Pointer[harness.Proxy]
	var admin console // of the replica that started last
	start := func(i int) {
		admin = console(testserver.FreeAddr(t))
		proxies[i].Store(harness.StartProxy(t, "http://"+upstream.addr, store,
			"--defer", "/orders", "--lease", "2s", "--admin", string(admin), "--log-level", "error"))
	}
	restart := func(i int) {
		proxies[i].Load().Kill()
		start(i)
	}
	start(0)
	start(1)

	// Each client sends an order, to either replica in turn, until it has a 202 or a final answer.
	accepted := make([]atomic.Bool, orders)
	var next, allowed, answered atomic.Int32
	ctx, cancel := context.WithTimeout(t.Context(), 4*harness.Patience)
	var load sync.WaitGroup
	defer load.Wait()
	defer cancel()
	for range clients {
		load.Go(func() {
			for n, turn := next.Add(1)-1, 0; n < orders && ctx.Err() == nil; turn++ {
				if n >= allowed.Load() {
					time.Sleep(time.Millisecond)
					continue
				}
				a := proxies[turn%2].Load().Send(http.MethodPost, "/orders", "tea", "Idempotency-Key", strconv.Itoa(int(n)), "Prefer", "respond-async")
				accepted[n].Store(a.Status == http.StatusAccepted || a.Status == http.StatusCreated)
				if accepted[n].Load() || a.Problem == "outcome-unknown" {
					answered.Add(1)
					n = next.Add(1) - 1
				}
			}
		})
	}
	const stride = orders / rounds / 4
	amid := func(fault func()) { // lets a stride of orders go, and strikes halfway
		half := allowed.Add(stride) - stride/2
		harness.Eventually(t, "orders", func() bool { return answered.Load() >= half })
		fault()
	}
	arrived := func() (n int) {
		for i := range upstream.runs {
			n += int(upstream.runs[i].Load())
		}
		return n
	}
	for round := range rounds {
		amid(func() { restart(round % 2) })
		var stop func()
		amid(func() {
			before := arrived()
			stop = upstream.start(t)
			harness.Eventually(t, "deliveries", func() bool { return arrived() > before })
		})
		amid(func() { restart(1 - round%2) })
		amid(stop)
	}
	load.Wait()
	proxies[1-rounds%2].Load().Kill() // for good: the one that started last delivers what is left
	upstream.start(t)

	// An operator settles each doubt by what the upstream saw.
	doubts := 0
	for b := admin.backlog(t); b.Pending+b.Failed > 0; b = admin.backlog(t) {
		var doubted []struct{ Key string }
		if err := json.Unmarshal([]byte(succeed(t, "keys", "list", "--store", store, "--state", "in-doubt", "--json")), &doubted); err != nil || ctx.Err() != nil {
			t.Fatalf("the queue holds %+v: %v", b, err)
		}
		for _, d := range doubted {
			verdict := []string{"--did-not-happen"}
			if n, _ := strconv.Atoi(d.Key); upstream.runs[n].Load() > 0 {
				verdict = []string{"--happened", "--status", "201"}
			}
			succeed(t, append([]string{"keys", "resolve", "--store", store, d.Key}, verdict...)...)
		}
		doubts += len(doubted)
		time.Sleep(250 * time.Millisecond)
	}
	for n := range upstream.runs {
		if runs := upstream.runs[n].Load(); runs > 1 || (runs == 0 && accepted[n].Load()) {
			t.Errorf("order %d ran %d times", n, runs)
		}
	}
	t.Logf("%d of %d orders arrived; %d had been in doubt", arrived(), orders, doubts)
	// In each round, one kill and one stop find up to 16 deliveries in flight at each replica.
	if answered.Load() != orders || doubts > rounds*3*16 {
		t.Errorf("%d orders were answered, and %d were in doubt", answered.Load(), doubts)
	}
}

func TestAProxyWithNoNameLeavesTheRequestsOfAnotherUpstream(t *testing.T) {
	store := harness.SQLite(t)
	first := harness.StartProxy(t, "http://"+testserver.FreeAddr(t), store, "--defer", "/orders")
	if a := first.Send(http.MethodPost, "/orders", "tea", "Idempotency-Key", "0"); a.Status != http.StatusAccepted {
		t.Fatalf("got %+v", a)
	}
	first.Signal(os.Interrupt)
	first.Wait()

	var runs atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { runs.Add(1) }))
	defer other.Close()
	unnamed := harness.StartProxy(t, other.URL, store, "--defer", "/orders")
	harness.Eventually(t, "it has been looked at", func() bool {
		return runs.Load() > 0 || strings.Contains(harness.Run(t, t.TempDir(), "outbox", "list", "--json", "--store", store).Stdout, "--name http")
	})
	unnamed.Signal(os.Interrupt)
	unnamed.Wait()
	if runs.Load() > 0 {
		t.Fatal("it went to another API")
	}
	harness.StartProxy(t, other.URL, store, "--defer", "/orders", "--name", "http")
	harness.Eventually(t, "a named proxy has delivered it", func() bool { return runs.Load() == 1 })
}
