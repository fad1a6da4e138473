package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/console"
	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/store/memstore"
)

const token, readersToken = "sixteen-letters!", "only-for-reading"

var tokens = []console.Token{{Name: "on-call", Secret: token}, {Name: "prometheus", Secret: readersToken, ReadOnly: true}}

// A client takes the body to send after the path and a space.
type client func(method, path string, header ...string) (int, string)

func start(t *testing.T, c Config) (*onceward.Guard, client) {
	t.Helper()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	c.Meter = NewMeter()
	if c.Guard == nil {
		c.Guard, _ = onceward.New(memstore.New(), onceward.Logger(nil), onceward.Observe(c.Meter.Observe))
	}
	served := make(chan error)
	go func() { served <- Serve(t.Context(), ln, c) }()
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	return c.Guard, func(method, path string, header ...string) (int, string) {
		path, order, _ := strings.Cut(path, " ")
		req, _ := http.NewRequestWithContext(t.Context(), method, "http://"+ln.Addr().String()+path, strings.NewReader(order))
		for i := 0; i < len(header); i += 2 {
			req.Header.Set(header[i], header[i+1])
		}
		req.Host = req.Header.Get("Host")
		res, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer res.Body.Close()
		body, _ := io.ReadAll(res.Body)
		return res.StatusCode, string(body)
	}
}

func TestWhoIsLetIn(t *testing.T) {
	_, open := start(t, Config{})
	_, locked := start(t, Config{Access: Access{Tokens: tokens, Hosts: []string{"Ops.test"}}})
	for name, tc := range map[string]struct {
		to           client
		method, path string
		header       []string
		want         int
	}{
		"loopback needs no token":   {open, "GET", "/api/status", nil, 200},
		"localhost":                 {open, "GET", "/api/status", []string{"Host", "localhost:1"}, 200},
		"a foreign name":            {open, "GET", "/api/status", []string{"Host", "other.test"}, 403},
		"a foreign address":         {open, "GET", "/", []string{"Host", "192.0.2.1"}, 403},
		"a read from another site":  {open, "GET", "/api/status", []string{"Sec-Fetch-Site", "same-site"}, 403},
		"a post from another site":  {open, "POST", "/api/discard", []string{"Origin", "http://other.test"}, 403},
		"a link from another site":  {open, "GET", "/", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}, 200},
		"an action by GET":          {open, "GET", "/api/discard", nil, 405},
		"no token":                  {locked, "GET", "/metrics", nil, 401},
		"a wrong token":             {locked, "POST", "/api/retry", []string{"Authorization", "Bearer x" + token}, 401},
		"the token, by a name":      {locked, "GET", "/metrics", []string{"Authorization", "Bearer " + token, "Host", "ops.test:9"}, 200},
		"a reader scrapes":          {locked, "GET", "/metrics", []string{"Authorization", "Bearer " + readersToken}, 200},
		"a reader's old change":     {locked, "POST", "/api/resolve", []string{"Authorization", "Bearer " + readersToken}, 403},
		"a reader's change":         {locked, "POST", "/api/v1/keys/forget", []string{"Authorization", "Bearer " + readersToken}, 403},
		"the API with no token":     {locked, "GET", "/api/v1/status", nil, 401},
		"the API by a foreign name": {open, "GET", "/api/v1/status", []string{"Host", "other.test"}, 403},
		"health":                    {locked, "GET", "/healthz", nil, 200},
		"readiness":                 {locked, "GET", "/readyz", nil, 200},
	} {
		if got, body := tc.to(tc.method, tc.path, tc.header...); got != tc.want {
			t.Errorf("%s: got %d %s", name, got, body)
		}
	}
}

func TestOnlyLoopbackGoesWithoutAToken(t *testing.T) {
	everywhere := &net.TCPAddr{Port: 9090}
	if (Access{}).Check(everywhere) == nil || (Access{Tokens: tokens}).Check(everywhere) != nil {
		t.Error("the token is not demanded, or not accepted")
	}
}

func TestAnUnversionedResolveIsAudited(t *testing.T) {
	g, ask := start(t, Config{Access: Access{Tokens: tokens}})
	_, _ = onceward.Do(t.Context(), g, "pay", "k", func(context.Context) (int, error) { return 0, context.DeadlineExceeded })
	header := []string{"Authorization", "Bearer " + token, "Content-Type", "application/json"}
	var status struct {
		InDoubt int
		Doubts  []struct{ Ref json.RawMessage }
	}
	_, body := ask("GET", "/api/status", header...)
	if err := json.Unmarshal([]byte(body), &status); err != nil || status.InDoubt != 1 || len(status.Doubts) != 1 {
		t.Fatalf("got %s, %v", body, err)
	}
	for _, want := range []int{200, 409} {
		if got, body := ask("POST", `/api/resolve {"happened":true,"body":"7","ref":`+string(status.Doubts[0].Ref)+"}", header...); got != want {
			t.Errorf("got %d %s, want %d", got, body, want)
		}
	}
	trail, err := audit.Of(g).History(t.Context(), audit.Key("pay", "k"))
	if err != nil || len(trail) != 1 || trail[0].Actor != "on-call" || trail[0].Via != audit.API || trail[0].Outcome != audit.Done || !trail[0].ByHand {
		t.Errorf("the trail has %+v, %v", trail, err)
	}
}

// An agingStore lists a key that starts with "old" as an hour older than it is.
type agingStore struct{ onceward.Store }

func (s agingStore) List(ctx context.Context, q onceward.Query, cursor string) ([]onceward.Record, string, error) {
	page, next, err := s.Store.List(ctx, q, cursor)
	for i := range page {
		if strings.HasPrefix(page[i].Key, "old") {
			page[i].Age += time.Hour
		}
	}
	return page, next, err
}

func TestTheUnversionedStatusListsTheOldestKeysInDoubt(t *testing.T) {
	g, _ := onceward.New(agingStore{memstore.New()}, onceward.Logger(nil))
	for i := range 3 * maxRows {
		key := fmt.Sprint([]string{"old", "new", "new"}[i%3], i)
		_, _ = onceward.Do(t.Context(), g, "pay", key, func(context.Context) (int, error) { return 0, context.DeadlineExceeded })
	}
	_, get := start(t, Config{Guard: g})
	_, body := get("GET", "/api/status")
	if strings.Count(body, `"key":"old`) != maxRows || strings.Contains(body, `"key":"new`) || !strings.Contains(body, `"inDoubt":300,`) {
		t.Errorf("got %s", body)
	}
}

func TestAStoppingProxyIsNotReady(t *testing.T) {
	stopping := make(chan struct{})
	close(stopping)
	_, get := start(t, Config{Stopping: stopping})
	if got, _ := get("GET", "/readyz"); got != http.StatusServiceUnavailable {
		t.Errorf("got %d", got)
	}
}

// A fullStore answers reads, and counts the writes that it refuses.
type fullStore struct {
	onceward.Store
	writes atomic.Int32
}

func (s *fullStore) Swap(context.Context, uint64, onceward.Record) (onceward.Record, error) {
	s.writes.Add(1)
	return onceward.Record{}, errors.New("secret.test is full")
}

func TestAStoreThatOnlyReadsIsNotReadyAndProbesAreShared(t *testing.T) {
	store := &fullStore{Store: memstore.New()}
	g, _ := onceward.New(store, onceward.Logger(nil))
	_, get := start(t, Config{Guard: g})
	began := time.Now()
	for range 50 {
		if got, body := get("GET", "/readyz"); got != http.StatusServiceUnavailable || strings.Contains(body, "secret") {
			t.Fatalf("got %d %s", got, body)
		}
	}
	if n := store.writes.Load(); n > 1+int32(time.Since(began)/readyFor) {
		t.Errorf("%d writes in %v", n, time.Since(began))
	}
}

func TestMetricsCountCallsAndNameNoKey(t *testing.T) {
	g, get := start(t, Config{})
	for key, err := range map[string]error{"secret-1": nil, "secret-2": context.DeadlineExceeded} {
		for range 3 {
			_, _ = onceward.Do(t.Context(), g, "http:/secret", key, func(context.Context) (int, error) { return 1, err })
		}
	}
	_, metrics := get("GET", "/metrics")
	for _, want := range []string{
		`onceward_calls_total{outcome="ran"} 1`, `onceward_calls_total{outcome="replayed"} 2`, `onceward_calls_total{outcome="in-doubt"} 1`,
		`onceward_refusals_total{reason="in-doubt"} 2`, `onceward_call_duration_seconds_count{outcome="ran"} 1`, "onceward_keys_in_doubt 1",
	} {
		if !strings.Contains(metrics, want+"\n") || strings.Contains(metrics, "secret") {
			t.Fatalf("want %s in:\n%s", want, metrics)
		}
	}
}
