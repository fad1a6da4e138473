//go:build unix

package deploy_test

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/test/harness"
)

const token = "a-token-for-the-test"

// An api is one of the guide's programs, with its database.
type api struct {
	addr string
	db   *sql.DB
}

func openDatabase(t *testing.T, driver, dsn string) *sql.DB {
	t.Helper()
	db, err := sql.Open(driver, dsn)
	check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	// One key cannot be recorded, to show that its order is then not kept either.
	_, err = db.Exec(strings.Replace(printed(t, "sql"), "key TEXT NOT NULL", "key TEXT NOT NULL CHECK (key <> 'unrecordable')", 1))
	check(t, err)
	return db
}

func TestReconcileEndpointInExpress(t *testing.T) {
	t.Parallel()
	modules, err := filepath.Abs("../../js/node_modules")
	check(t, err)
	if _, err := os.Stat(filepath.Join(modules, "pg")); err != nil && os.Getenv("CI") != "true" {
		t.Skip("Express or pg is missing: run npm ci in js, or scripts/test")
	}
	postgres := testserver.Postgres(t)
	db := openDatabase(t, "pgx", postgres.DSN)
	server := testserver.Start(t, testserver.Spec{
		Program: "node", Package: "nodejs", Ready: "listening",
		Args: func(s *testserver.Server) []string { return []string{s.WriteFile("app.cjs", printed(t, "js"))} },
		Env: func(s *testserver.Server) []string {
			return []string{
				"NODE_PATH=" + modules, "PORT=" + s.Port, "RECONCILE_TOKEN=" + token,
				"PGHOST=127.0.0.1", "PGPORT=" + postgres.Port, "PGUSER=postgres", "PGDATABASE=postgres",
			}
		},
	})
	api{server.Addr, db}.test(t)
}

func TestReconcileEndpointInFlask(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "orders.db")
	db := openDatabase(t, "sqlite", file+"?_pragma=busy_timeout(30000)")
	server := testserver.Start(t, testserver.Spec{
		Program: "flask", Package: "python3-flask", Ready: "Running on",
		Setup: func(s *testserver.Server) { s.WriteFile("app.py", printed(t, "python")) },
		Args:  func(s *testserver.Server) []string { return []string{"run", "--port", s.Port} },
		Env: func(s *testserver.Server) []string {
			return []string{"DATABASE=" + file, "RECONCILE_TOKEN=" + token}
		},
	})
	api{server.Addr, db}.test(t)
}

func (a api) test(t *testing.T) {
	a.wantVerdict(t, "before it records", "/orders", "new", 0, "")
	_, err := a.db.Exec(fmt.Sprintf("INSERT INTO recording VALUES (%[1]d); INSERT INTO requests VALUES ('used', '', '{}', %[1]d)", time.Now().Add(-time.Hour).Unix()))
	check(t, err)
	a.wantVerdict(t, "a new key", "/orders", "new", 0, "did-not-happen")
	a.wantVerdict(t, "a key older than the records", "/orders", "new", 7200, "")
	a.wantVerdict(t, "another route", "/refunds", "new", 0, "")
	a.wantVerdict(t, "an earlier use of the key", "/orders", "used", 0, "")
	a.wantVerdict(t, "an old order", "/orders", "used", 3600, "happened")

	order(plain, "http://"+a.addr, "unrecordable").want(t, 500, "")
	order(plain, "http://"+a.addr, "k, k").want(t, 400, "Idempotency-Key")
	a.wantOrders(t, 0)
	a.testBehindTheProxy(t)
}

func (a api) testBehindTheProxy(t *testing.T) {
	link := a.startLink(t)
	proxy := harness.StartProxy(t, link.url, "memory:", "--scope-header", "X-Tenant", "--log-format", "json",
		"--reconcile-url", "http://"+a.addr+"/onceward", "--reconcile-after", "1ms", "--reconcile-token-file", save(t, t.TempDir(), "token", []byte(token)))
	for _, authorization := range []string{"", "Bearer wrong", "Bearer é"} {
		send(plain, http.MethodPost, proxy.URL+"/onceward", "{}", "Authorization", authorization).want(t, 401, "")
	}

	// Two callers have one key, which they quote. Only Ann's order arrives.
	link.losesAnswer.Store(true)
	order(plain, proxy.URL, `"k"`, "X-Tenant", "ann").want(t, 502, "outcome-unknown")
	link.losesRequest.Store(true)
	order(plain, proxy.URL, `"k"`, "X-Tenant", "bob").want(t, 502, "outcome-unknown")
	harness.Eventually(t, "both keys to be settled with no retry", func() bool { return strings.Count(proxy.Log(), "onceward: resolved") == 2 })

	var id string
	check(t, a.db.QueryRow("SELECT id FROM orders").Scan(&id))
	order(plain, proxy.URL, "k", "X-Tenant", "ann").want(t, 201, id)
	a.wantOrders(t, 1)
	order(plain, proxy.URL, "k", "X-Tenant", "bob").want(t, 201, "tea")
	a.wantOrders(t, 2)
}

// A link leads to the API, and can lose the next request or the next answer.
type link struct {
	url                       string
	losesRequest, losesAnswer atomic.Bool
}

func (a api) startLink(t *testing.T) *link {
	l, forward := &link{}, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: a.addr})
	forward.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	forward.ModifyResponse = func(*http.Response) error {
		if l.losesAnswer.Swap(false) {
			return errors.New("lost")
		}
		return nil
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if l.losesRequest.Swap(false) {
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	l.url = server.URL
	return l
}

// wantVerdict takes an empty outcome for a 404.
func (a api) wantVerdict(t *testing.T, what, path, key string, age int, outcome string) {
	t.Helper()
	question := fmt.Sprintf(`{"key":%q,"name":"http","method":"POST","path":%q,"age_seconds":%d,"headers":{}}`, key, path, age)
	got := send(plain, http.MethodPost, "http://"+a.addr+"/onceward", question, "Authorization", "Bearer "+token, "Content-Type", "application/json")
	var verdict struct{ Outcome string }
	_ = json.Unmarshal([]byte(got.text), &verdict) // a 404 leaves it empty
	if verdict.Outcome != outcome || (outcome == "") != (got.StatusCode == http.StatusNotFound) {
		t.Errorf("%s: got %d %q (%v), want %q", what, got.StatusCode, got.text, got.err, outcome)
	}
}

func (a api) wantOrders(t *testing.T, want int) {
	t.Helper()
	var got int
	check(t, a.db.QueryRow("SELECT count(*) FROM orders").Scan(&got))
	if got != want {
		t.Fatalf("there are %d orders, want %d", got, want)
	}
}
