//go:build !race

package oncehttp_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/store/memstore"
)

// A bareWriter allocates nothing of its own.
type bareWriter struct {
	header http.Header
	status int
}

func (w *bareWriter) Header() http.Header       { return w.header }
func (w *bareWriter) WriteHeader(status int)    { w.status = status }
func (*bareWriter) Write(p []byte) (int, error) { return len(p), nil }

func TestTheMiddlewareAllocatesLittle(t *testing.T) {
	const order, runs = `{"item":"tea","quantity":2}`, 2000
	g, err := onceward.New(memstore.New())
	if err != nil {
		t.Fatal(err)
	}
	once, err := oncehttp.Middleware(g)
	if err != nil {
		t.Fatal(err)
	}
	contentType, receipt := []string{"application/json"}, []byte(`{"id":42}`)
	h := once(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = contentType
		w.WriteHeader(http.StatusCreated)
		_, _ = w.Write(receipt)
	}))
	keys := make([]string, runs+1)
	for i := range keys {
		keys[i] = strconv.Itoa(i)
	}
	body, w := strings.NewReader(order), &bareWriter{header: http.Header{}}
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/orders", io.NopCloser(body))
	r.Header["Content-Type"] = contentType

	for _, pass := range []struct {
		name, replayed string
		most           float64
	}{{"a new key", "", 22}, {"a replay", "true", 16}} {
		left := keys
		got := testing.AllocsPerRun(runs, func() {
			body.Reset(order)
			clear(w.header)
			r.Header["Idempotency-Key"], left = left[:1], left[1:]
			h.ServeHTTP(w, r)
			if w.status != http.StatusCreated || w.header.Get("Idempotent-Replayed") != pass.replayed {
				t.Fatalf("%s got %d and %v", pass.name, w.status, w.header)
			}
		})
		if got > pass.most {
			t.Errorf("%s made %v allocations, want at most %v", pass.name, got, pass.most)
		}
	}
}
