package onceward

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

// An echoStore takes every write, and tells of its key.
type echoStore struct {
	Store
	written chan string
}

func (s echoStore) Swap(_ context.Context, _ uint64, rec Record) (Record, error) {
	s.written <- rec.Key
	return rec, nil
}

func echoGuard(t *testing.T) (*Guard, chan string) {
	t.Helper()
	store := echoStore{written: make(chan string, 100)}
	g, err := New(store, Lease(24*time.Hour))
	if err != nil {
		t.Fatal(err)
	}
	return g, store.written
}

func mustBegin(t *testing.T, g *Guard, key string) *Call {
	t.Helper()
	c, err := g.Begin(t.Context(), "n", key)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// This runs on the real clock, the only one on which claims share a cohort.
func TestACohortRenewsTheClaimsThatAreLeftInIt(t *testing.T) {
	g, written := echoGuard(t)
	calls := map[string]*Call{}
	for _, key := range []string{"a", "b", "c", "d", "e"} {
		calls[key] = mustBegin(t, g, key)
		defer calls[key].Release()
	}
	for _, key := range []string{"a", "e", "c"} {
		calls[key].Release()
	}
	for len(written) > 0 {
		<-written
	}
	shared := calls["a"].renewal.cohort
	if calls["b"].renewal.cohort != shared || calls["d"].renewal.cohort != shared || len(shared.calls) != 2 {
		t.Fatalf("the first claim's cohort has %d claims, want the two that are running", len(shared.calls))
	}

	shared.renew()
	if renewed := <-written + <-written; renewed != "bd" && renewed != "db" {
		t.Errorf("the keys %q were renewed, want b and d", renewed)
	}
	late := mustBegin(t, g, "f")
	defer late.Release()
	if late.renewal.cohort == shared {
		t.Error("a claim joined a cohort whose timer has fired")
	}
}

func TestAClaimJoinsNoCohortThatIsDueAfterIt(t *testing.T) {
	g, _ := echoGuard(t)
	c := mustBegin(t, g, "a")
	defer c.Release()
	if slow := (&Call{guard: g, renewed: c.renewed.Add(-time.Second)}); c.renewal.cohort.suits(slow) {
		t.Error("a claim whose answer was slow would be renewed late")
	}
}

func TestAGuardRenewsInEachBubbleThatUsesIt(t *testing.T) {
	g, written := echoGuard(t)
	mustBegin(t, g, "outside").Release()
	for range 2 {
		synctest.Test(t, func(t *testing.T) { mustBegin(t, g, "short").Release() })
		synctest.Test(t, func(t *testing.T) {
			defer mustBegin(t, g, "long").Release()
			before := len(written)
			time.Sleep(g.lease / 2)
			if got := len(written) - before; got != 1 {
				t.Errorf("half a lease had %d renewals, want 1", got)
			}
		})
	}
}
