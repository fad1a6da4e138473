package console

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/memstore"
)

// A gatedStore calls a test's function before each operation, which can then hang or fail.
type gatedStore struct {
	onceward.Store
	gate atomic.Pointer[gate]
}

type gate func(ctx context.Context, op, name string) error

func (s *gatedStore) set(g gate) { s.gate.Store(&g) }

func (s *gatedStore) pass(ctx context.Context, op, name string) error {
	if g := s.gate.Load(); g != nil && *g != nil {
		return (*g)(ctx, op, name)
	}
	return nil
}

func (s *gatedStore) Get(ctx context.Context, name, key string) (onceward.Record, error) {
	if err := s.pass(ctx, "get", name); err != nil {
		return onceward.Record{}, err
	}
	return s.Store.Get(ctx, name, key)
}

func (s *gatedStore) Swap(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
	if err := s.pass(ctx, "swap", rec.Name); err != nil {
		return onceward.Record{}, err
	}
	return s.Store.Swap(ctx, old, rec)
}

func (s *gatedStore) List(ctx context.Context, q onceward.Query, cursor string) ([]onceward.Record, string, error) {
	if err := s.pass(ctx, "list", q.Name); err != nil {
		return nil, "", err
	}
	return s.Store.List(ctx, q, cursor)
}

// hang holds every operation until its context ends, or resume is called.
func (s *gatedStore) hang() (resume func(), waiting *atomic.Int64) {
	resumed, waiting := make(chan struct{}), new(atomic.Int64)
	s.set(func(ctx context.Context, _, _ string) error {
		waiting.Add(1)
		defer waiting.Add(-1)
		select {
		case <-resumed:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return func() { close(resumed) }, waiting
}

type rig struct {
	*Console
	t     *testing.T
	store *gatedStore
}

func newRig(t *testing.T, opts ...Option) *rig {
	t.Helper()
	store := &gatedStore{Store: memstore.New()}
	g, err := onceward.New(store, onceward.Logger(nil))
	if err != nil {
		t.Fatal(err)
	}
	if len(opts) == 0 {
		opts = []Option{AllowAnyone()}
	}
	c, err := New(g, opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		c.Close()
		g.Shutdown(context.Background())
	})
	return &rig{c, t, store}
}

// doubt leaves a key in doubt.
func (r *rig) doubt(key string) item {
	r.t.Helper()
	_, _ = onceward.Do(r.t.Context(), r.guard, "pay", key, func(context.Context) (int, error) { return 0, onceward.InDoubt(errors.New("no answer")) })
	var found page[keyView]
	r.get("/keys?q="+key, &found)
	return item{found.Items[0].Ref, found.Items[0].Version}
}

// send takes headers as pairs of a name and a value.
func send(h http.Handler, method, target, body string, headers ...string) *httptest.ResponseRecorder {
	req := httptest.NewRequest(method, target, strings.NewReader(body))
	req.Host = "localhost"
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
		if headers[i] == "Host" {
			req.Host = headers[i+1]
		}
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, req)
	return w
}

func (r *rig) read(w *httptest.ResponseRecorder, into any) {
	r.t.Helper()
	if err := json.Unmarshal(w.Body.Bytes(), into); err != nil || w.Code != http.StatusOK {
		r.t.Fatalf("got %d %s (%v)", w.Code, w.Body, err)
	}
}

func (r *rig) get(path string, into any) {
	r.t.Helper()
	r.read(send(r, "GET", apiRoot+path, ""), into)
}

func (r *rig) readStatus() (s statusView) {
	r.t.Helper()
	r.get("/status", &s)
	return s
}

func didNotHappen(items ...item) string {
	body, _ := json.Marshal(map[string]any{"items": items, "happened": false})
	return string(body)
}

// release resolves keys as not having happened, and counts the outcomes.
func (r *rig) release(items ...item) map[string]int {
	r.t.Helper()
	var out results
	r.read(send(r, "POST", apiRoot+"/keys/resolve", didNotHappen(items...)), &out)
	counts := map[string]int{}
	for i, result := range out.Results {
		counts[string(result.Outcome)]++
		if result.Ref != items[i].Ref {
			r.t.Errorf("result %d is for %s, and not for %s", i, result.Ref, items[i].Ref)
		}
	}
	return counts
}

func (r *rig) inDoubt() int {
	r.t.Helper()
	n, err := countDoubts(r.t.Context(), r.guard)
	if err != nil {
		r.t.Fatal(err)
	}
	return n
}

// codeOf returns a problem's code, or "" for a success.
func codeOf(w *httptest.ResponseRecorder) string {
	var p problem
	_ = json.Unmarshal(w.Body.Bytes(), &p)
	return p.Code
}
