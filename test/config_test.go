package test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/test/harness"
)

// A configured proxy has its settings in a file, which a test can change.
type configured struct {
	*harness.Proxy
	t          *testing.T
	file, base string // base is the part of the file that stays
}

func startConfigured(t *testing.T, base, rest string) *configured {
	t.Helper()
	c := &configured{t: t, file: filepath.Join(t.TempDir(), "onceward.yaml"), base: base}
	overwrite(t, c.file, base+rest)
	c.Proxy = harness.StartCommand(t, nil, "proxy", "--listen", "127.0.0.1:0", "--config", c.file)
	return c
}

func overwrite(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// reload returns what was logged meanwhile.
func (c *configured) reload(rest string) string {
	c.t.Helper()
	overwrite(c.t, c.file, c.base+rest)
	before := len(c.Log())
	c.Signal(syscall.SIGHUP)
	harness.Eventually(c.t, "the reload", func() bool { return strings.Contains(c.Log()[before:], "SIGHUP") })
	return c.Log()[before:]
}

func (c *configured) post(path, key string) harness.Answer {
	return c.Send(http.MethodPost, path, "tea", "Idempotency-Key", key)
}

// expect checks the name of the answer's problem, or else its status.
func (c *configured) expect(want, path, key string) {
	c.t.Helper()
	if a := c.post(path, key); cmp.Or(a.Problem, strconv.Itoa(a.Status)) != want {
		c.t.Fatalf("%s %s: got %+v, want %s\n%s", path, key, a, want, c.Log())
	}
}

// askAdmin posts a body, or gets if there is none. It decodes the answer into result, unless that is nil.
func askAdmin(t *testing.T, url, token, body string, result any) int {
	t.Helper()
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+url, strings.NewReader(body))
	if body == "" {
		req.Method = http.MethodGet
	}
	req.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	if result != nil {
		if err := json.NewDecoder(res.Body).Decode(result); err != nil {
			t.Fatal(err)
		}
	}
	return res.StatusCode
}

func TestCheckOpensNothing(t *testing.T) {
	dir, upstream := t.TempDir(), harness.StartUpstream(t, nil)
	taken := strings.TrimPrefix(upstream.URL, "http://")
	text := fmt.Sprintf("upstream: %s\nlisten: %s\nadmin: %[2]s\njournal: queue\ndefer: /\n", upstream.URL, taken)
	overwrite(t, filepath.Join(dir, "good.yaml"), text)
	overwrite(t, filepath.Join(dir, "bad.yaml"), text+"tll: 1h\n")
	good := harness.Run(t, dir, "proxy", "--check", "--config", "good.yaml")
	bad := harness.Run(t, dir, "proxy", "--check", "--config", "bad.yaml")
	if files, _ := os.ReadDir(dir); good.Code != 0 || bad.Code != 2 || !strings.Contains(bad.Stderr, "bad.yaml:6: tll") || len(files) != 2 {
		t.Errorf("got %+v and %+v, and the folder holds %v", good, bad, files)
	}
}

func TestAReloadUnderLoadDropsNoRequest(t *testing.T) {
	const clients, reloads, mostEach = 8, 20, 5000
	upstreams := [2]*harness.Upstream{harness.StartUpstream(t, nil), harness.StartUpstream(t, nil)}
	routes := func(n int) string {
		return fmt.Sprintf("routes:\n- path: /orders\n  upstream: %s\n  ttl: %dh\n  defer: [%s]\n", upstreams[n%2].URL, n+1, []string{"", "", "/orders"}[n%3])
	}
	proxy := startConfigured(t, "store: "+harness.SQLite(t)+"\nstore-timeout: 1m\n", routes(0))
	var load sync.WaitGroup
	var enough atomic.Bool
	defer load.Wait()
	defer enough.Store(true)
	for client := range clients {
		load.Go(func() {
			for i := 0; i < mostEach && !enough.Load(); i++ {
				key := fmt.Sprint(client, "-", i)
				first, again := proxy.Order(key), proxy.Order(key)
				runs := upstreams[0].Runs(key) + upstreams[1].Runs(key)
				if first.Status != http.StatusCreated || !again.Replayed || again.Body != first.Body || runs != 1 {
					t.Errorf("%s ran %d times, and got %+v and %+v", key, runs, first, again)
					return
				}
			}
		})
	}
	for n := 1; n <= reloads; n++ {
		before := upstreams[n%2].Total()
		proxy.reload(routes(n))
		harness.Eventually(t, "the new route's upstream to get orders", func() bool { return upstreams[n%2].Total() > before+clients })
	}
}

func TestAWrongReloadChangesNothing(t *testing.T) {
	upstream, admin, tokenFile := harness.StartUpstream(t, nil), testserver.FreeAddr(t), filepath.Join(t.TempDir(), "token")
	const oldToken, newToken = "the-old-admin-token", "the-new-admin-token"
	overwrite(t, tokenFile, oldToken)
	route := func(path string) string { return "routes:\n- path: " + path + "\n  upstream: " + upstream.URL + "\n" }
	proxy := startConfigured(t, "store: 'memory:'\nadmin: "+admin+"\nadmin-token-file: "+tokenFile+"\n", route("/a"))
	inForce := func(path, other, token, otherToken string) {
		t.Helper()
		proxy.expect("201", path, path)
		proxy.expect("no-route", other, "lost")
		if askAdmin(t, admin+"/metrics", token, "", nil) != http.StatusOK || askAdmin(t, admin+"/metrics", otherToken, "", nil) != http.StatusUnauthorized {
			t.Errorf("%s is not the one token in force", token)
		}
	}

	overwrite(t, tokenFile, newToken)
	if log := proxy.reload(route("/b") + "  upstream-ca: missing.pem\n"); !strings.Contains(log, "onceward.yaml:7: --upstream-ca") {
		t.Errorf("the log has %s", log)
	}
	inForce("/a", "/b", oldToken, newToken)

	if log := proxy.reload(route("/b") + "lease: 1m\n"); !strings.Contains(log, `need a restart" settings=[lease]`) {
		t.Errorf("the log has %s", log)
	}
	inForce("/b", "/a", newToken, oldToken)
	if upstream.Runs("lost") > 0 {
		t.Error("a request with no route was sent")
	}
}

// eachQueue runs a test with requests deferred to the store, and to a journal.
func eachQueue(t *testing.T, test func(t *testing.T, store, journal string)) {
	t.Parallel()
	t.Run("outbox", func(t *testing.T) { t.Parallel(); test(t, harness.SQLite(t), "") })
	t.Run("journal", func(t *testing.T) { t.Parallel(); test(t, harness.SQLite(t), t.TempDir()) })
}

func TestMovingFromFlagsToAFileKeepsEveryKey(t *testing.T) {
	eachQueue(t, func(t *testing.T, store, journal string) {
		upstream := &fickleUpstream{addr: testserver.FreeAddr(t), runs: make([]atomic.Int32, 3)}
		stop := upstream.start(t)
		proxy := harness.StartProxy(t, "http://"+upstream.addr, store, "--journal", journal, "--defer", "/orders", "--webhook", "/hooks=json:id")
		hook := func() harness.Answer {
			return proxy.Send(http.MethodPost, "/hooks/shop", `{"id":7}`, "Idempotency-Key", "2")
		}
		done, hooked := proxy.Order("0"), hook()
		stop()
		deferred := proxy.Send(http.MethodPost, "/orders", `{"item":"tea"}`, "Idempotency-Key", "1", "Prefer", "respond-async")
		if done.Status != http.StatusCreated || hooked.Status != http.StatusCreated || deferred.Status != http.StatusAccepted {
			t.Fatalf("got %+v, %+v and %+v", done, hooked, deferred)
		}
		proxy.Signal(syscall.SIGTERM)
		proxy.Wait()

		proxy = startConfigured(t, fmt.Sprintf("store: %s\njournal: %q\nupstream: http://%s\n", store, journal, upstream.addr),
			"routes:\n- {path: /orders, defer: /orders, ttl: 7d}\n- {path: /hooks, webhook: '/hooks=json:id'}\n").Proxy
		upstream.start(t)
		harness.Eventually(t, "the deferred order", func() bool { return upstream.runs[1].Load() > 0 && proxy.Order("1").Replayed })
		if !proxy.Order("0").Replayed || !hook().Replayed {
			t.Error("a key was lost")
		}
		for i := range upstream.runs {
			if runs := upstream.runs[i].Load(); runs != 1 {
				t.Errorf("request %d ran %d times", i, runs)
			}
		}
	})
}

func TestQueuedRequestsFollowTheCurrentRoutes(t *testing.T) {
	eachQueue(t, func(t *testing.T, store, journal string) {
		down, admin := "http://"+testserver.FreeAddr(t), testserver.FreeAddr(t)
		orders, refunds := harness.StartUpstream(t, nil), harness.StartUpstream(t, nil)
		routes := func(ofOrders, ofRefunds string) string {
			return "routes:\n- {path: /orders, " + ofOrders + "}\n- {path: /refunds, name: refunds, " + ofRefunds + "}\n"
		}
		proxy := startConfigured(t, fmt.Sprintf("store: %s\njournal: %q\nadmin: %s\n", store, journal, admin), "upstream: "+down+"\n")
		var status struct {
			Journal struct {
				Pending int
				Rows    []struct{ ID string }
			}
		}
		await := func(pending, failed int) {
			t.Helper()
			harness.Eventually(t, fmt.Sprint(pending, " pending and ", failed, " failed"), func() bool {
				askAdmin(t, admin+"/api/status", "", "", &status)
				return status.Journal.Pending == pending && len(status.Journal.Rows) == failed
			})
		}
		proxy.expect("upstream-unreachable", "/orders", "o")

		proxy.reload("upstream: " + down + "\n" + routes("defer: /", "defer: /"))
		proxy.expect("202", "/orders", "o")
		proxy.expect("202", "/refunds", "r")
		proxy.expect("key-reused", "/elsewhere", "o") // that route defers nothing, and has the same name
		await(2, 0)

		// One route goes. The other stops deferring, and gets an upstream that is up.
		proxy.reload("routes: [{path: /orders, upstream: '" + orders.URL + "'}]\n")
		await(1, 0)

		// It comes back unguarded, which fails its request, and then as it should be.
		toOrders, toRefunds := "upstream: '"+orders.URL+"'", "upstream: '"+refunds.URL+"'"
		proxy.reload(routes(toOrders, toRefunds+", skip: /refunds"))
		await(0, 1)
		proxy.reload(routes(toOrders, toRefunds))
		if code := askAdmin(t, admin+"/api/retry", "", fmt.Sprintf(`{"ids":[%q]}`, status.Journal.Rows[0].ID), nil); code >= 300 {
			t.Fatalf("the retry got %d", code)
		}
		harness.Eventually(t, "the refund", func() bool { return refunds.Total() > 0 && proxy.post("/refunds", "r").Replayed })
		if !proxy.post("/orders", "o").Replayed || orders.Total() != 1 || refunds.Total() != 1 {
			t.Errorf("there were %d orders and %d refunds", orders.Total(), refunds.Total())
		}
	})
}
