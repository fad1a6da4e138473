package harness

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

// An Upstream is an API that deduplicates nothing: each request creates an order
// with a new number.
type Upstream struct {
	// URL is where it listens.
	URL string

	mu    sync.Mutex
	runs  map[string]int // by idempotency key; under mu
	total int            // under mu
}

// StartUpstream starts an Upstream that lasts as long as the test. work, if not
// nil, is called after a request is counted and before it is answered with 201.
func StartUpstream(tb testing.TB, work func(*http.Request)) *Upstream {
	tb.Helper()
	u := &Upstream{runs: map[string]int{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		order := u.count(r.Header.Get("Idempotency-Key"))
		_, _ = io.Copy(io.Discard, r.Body) // only then does the server notice a proxy that dies
		if work != nil {
			work(r)
		}
		w.WriteHeader(http.StatusCreated)
		_, _ = fmt.Fprintf(w, `{"order":%d}`, order)
	}))
	tb.Cleanup(server.Close)
	u.URL = server.URL
	return u
}

func (u *Upstream) count(key string) int {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.runs[key]++
	u.total++
	return u.total
}

// Runs returns how many requests came with key.
func (u *Upstream) Runs(key string) int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.runs[key]
}

// Total returns how many requests came.
func (u *Upstream) Total() int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.total
}
