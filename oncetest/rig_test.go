package oncetest_test

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/sqlitestore"
)

// A ledger counts effects.
type ledger struct {
	mu      sync.Mutex
	effects []string // under mu
}

func (l *ledger) add(effect string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.effects = append(l.effects, effect)
}

func (l *ledger) all() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.effects)
}

func (l *ledger) act(effect string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) {
		l.add(effect)
		return effect, nil
	}
}

func (l *ledger) reconcile(effect string) onceward.Policy {
	return onceward.Reconcile(func(context.Context, onceward.Entry) (onceward.Verdict, error) {
		if slices.Contains(l.all(), effect) {
			return onceward.Happened(effect), nil
		}
		return onceward.DidNotHappen(), nil
	})
}

func (l *ledger) want(t *testing.T, effects ...string) {
	t.Helper()
	if got := l.all(); !slices.Equal(got, effects) {
		t.Errorf("the effects are %q, want %q", got, effects)
	}
}

// openShop returns a store with an empty table of orders.
func openShop(t *testing.T) *sqlitestore.Store {
	t.Helper()
	store := newTestStore(t)
	_, err := store.DB().ExecContext(t.Context(), `CREATE TABLE orders (id TEXT)`)
	must(t, err)
	return store
}

func wantOrders(t *testing.T, store *sqlitestore.Store, want int) {
	t.Helper()
	var got int
	must(t, store.DB().QueryRowContext(t.Context(), `SELECT count(*) FROM orders`).Scan(&got))
	if got != want {
		t.Errorf("there are %d orders, want %d", got, want)
	}
}

func newGuard(t *testing.T, store onceward.Store) *onceward.Guard {
	t.Helper()
	g, err := onceward.New(store, onceward.Logger(nil))
	must(t, err)
	t.Cleanup(func() { must(t, g.Shutdown(context.Background())) })
	return g
}

// pointOf returns the name of a subtest, as the documentation writes it.
func pointOf(t *testing.T) string {
	_, point, _ := strings.Cut(t.Name(), "/")
	return strings.ReplaceAll(point, "_", " ")
}

// wantFailure runs a test that must fail in another process, and looks for texts in its output.
// subtests is the end of that process's -run pattern.
func wantFailure(t *testing.T, test func(*testing.T), subtests string, texts ...string) (output string) {
	t.Helper()
	const variable = "ONCETEST_MUST_FAIL"
	if os.Getenv(variable) != "" {
		test(t)
		t.SkipNow()
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$"+subtests)
	cmd.Env = append(os.Environ(), variable+"=1")
	out, err := cmd.CombinedOutput()
	if err == nil || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(string(out), text) }) {
		t.Errorf("want a failure with %q, got %v and:\n%s", texts, err, out)
	}
	return string(out)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
