// Package reconcile_test runs the real proxy against an upstream that can say what it did.
package reconcile_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/test/harness"
)

func TestMain(m *testing.M) {
	harness.PlayRole(map[string]harness.Role{"upstream": serveOrders})
	os.Exit(harness.Main(m))
}

// A shop is an upstream that deduplicates nothing. Its ledger has a line for each order, and outlives its processes.
type shop struct{ Addr, Ledger string }

const token = "secret"

func newShop(t *testing.T) shop {
	ln, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer ln.Close()
	return shop{ln.Addr().String(), filepath.Join(t.TempDir(), "ledger")}
}

func (s shop) start(t *testing.T) *harness.Child {
	child := harness.StartChild(t, "upstream", s)
	harness.Eventually(t, "the upstream to listen", func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", s.Addr)
		return err == nil && conn.Close() == nil
	})
	return child
}

func (s shop) orders() []string {
	text, _ := os.ReadFile(s.Ledger)
	return strings.Fields(string(text))
}

func serveOrders(_ context.Context, orders []byte) error {
	var s shop
	if err := json.Unmarshal(orders, &s); err != nil {
		return err
	}
	ledger, err := os.OpenFile(s.Ledger, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	const work = 20 * time.Millisecond // on each side of the effect, so that kills fall on both
	mux := http.NewServeMux()
	mux.HandleFunc("POST /orders", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		order := r.Header.Get("X-Tenant") + r.Header.Get("Idempotency-Key")
		time.Sleep(work)
		if _, err := os.Stat(s.Ledger + string(body)); err != nil && string(body) == "drop once before" {
			_ = os.WriteFile(s.Ledger+string(body), nil, 0o600)
			panic(http.ErrAbortHandler)
		}
		_, _ = fmt.Fprintln(ledger, order)
		time.Sleep(work)
		if string(body) == "drop after" {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(http.StatusCreated)
		_, _ = io.WriteString(w, order)
	})
	mux.HandleFunc("POST /onceward", func(w http.ResponseWriter, r *http.Request) {
		var q struct {
			Key     string
			Headers http.Header
		}
		if err := json.NewDecoder(r.Body).Decode(&q); err != nil || r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusForbidden)
		} else if order := q.Headers.Get("X-Tenant") + q.Key; slices.Contains(s.orders(), order) {
			_, _ = fmt.Fprintf(w, `{"outcome":"happened","status":201,"body":%q}`, order)
		} else {
			_, _ = io.WriteString(w, `{"outcome":"did-not-happen"}`)
		}
	})
	return (&http.Server{Addr: s.Addr, Handler: mux, ReadHeaderTimeout: time.Minute}).ListenAndServe()
}
