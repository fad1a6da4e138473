// Package clients_test runs the Go recipes of docs/clients.md against the real
// middleware. Those for other languages are run by js/test/recipes.test.js.
package clients_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/store/memstore"
)

type Receipt struct{ ID string }

func TestTheRecipesAreAsPrinted(t *testing.T) {
	functions := func(path string) []string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return regexp.MustCompile(`(?ms)^func .*?^}$`).FindAllString(string(text), -1)
	}
	printed, run := functions("../../docs/clients.md"), functions("printed_test.go")
	if len(printed) == 0 || !slices.Equal(printed, run) {
		t.Errorf("the page has\n%s\nand the tests run\n%s", printed, run)
	}
}

// A provider is an API behind the middleware. It counts its effects by path.
type provider struct {
	url string

	mu      sync.Mutex
	effects map[string]int // under mu
	sends   int            // under mu
}

// startProvider starts a provider whose first responses are replaced by what lose does.
func startProvider(t *testing.T, losses int, lose http.HandlerFunc) *provider {
	t.Helper()
	once, err := oncehttp.Middleware(newGuard(t), oncehttp.RequireKey())
	if err != nil {
		t.Fatal(err)
	}
	p := &provider{effects: map[string]int{}}
	api := once(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.effects[r.URL.Path]++
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, p.effects[r.URL.Path])
	}))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.sends++
		if p.sends > losses {
			api.ServeHTTP(w, r)
			return
		}
		api.ServeHTTP(httptest.NewRecorder(), r)
		lose(w, r)
	}))
	server.Config.SetKeepAlivesEnabled(false) // or net/http would resend by itself
	server.Start()
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *provider) want(t *testing.T, sends int, effects map[string]int) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sends != sends || !maps.Equal(p.effects, effects) {
		t.Errorf("%d requests had the effects %v; want %d and %v", p.sends, p.effects, sends, effects)
	}
}

func newGuard(t *testing.T) *onceward.Guard {
	t.Helper()
	g, err := onceward.New(memstore.New())
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func TestRetryableHTTPMakesOneOrder(t *testing.T) {
	p := startProvider(t, 1, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	res, err := postWithRetries(t.Context(), p.url+"/orders", "order-1", []byte("tea"))
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	if body, err := io.ReadAll(res.Body); err != nil || string(body) != "1" {
		t.Errorf("got %s %q, %v", res.Status, body, err)
	}
	p.want(t, 2, map[string]int{"/orders": 1})
}

func TestWorkThatRunsAgainSendsTheSameKeys(t *testing.T) {
	p := startProvider(t, 1, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600") // ends the transport's attempts
		w.WriteHeader(http.StatusGatewayTimeout)
	})
	g := newGuard(t)
	pay := func(order string, policy onceward.Policy) error {
		_, err := onceward.Do(t.Context(), g, "pay", order, func(ctx context.Context) (Receipt, error) {
			return chargeAndPayOut(ctx, p.url, "500")
		}, onceward.OnDoubt(policy))
		return err
	}
	for range 2 {
		if err := pay("order-1", onceward.Hold); !errors.Is(err, onceward.ErrInDoubt) {
			t.Fatalf("got %v", err)
		}
	}
	p.want(t, 1, map[string]int{"/charges": 1})

	if err := pay("order-1", onceward.Rerun); err != nil {
		t.Fatal(err)
	}
	p.want(t, 3, map[string]int{"/charges": 1, "/payouts": 1})

	if err := pay("order-2", onceward.Rerun); err != nil {
		t.Fatal(err)
	}
	p.want(t, 5, map[string]int{"/charges": 2, "/payouts": 2})
}
