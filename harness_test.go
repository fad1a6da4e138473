package onceward_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/memstore"
)

var (
	errBoom = errors.New("boom")
	errCut  = errors.New("link cut")
)

func newStore() onceward.Store { return memstore.New() }

// bubble runs a test in fake time, with an empty store.
func bubble(t *testing.T, test func(t *testing.T, store onceward.Store)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newStore()) })
}

func newGuard(t testing.TB, store onceward.Store, opts ...onceward.Option) *onceward.Guard {
	t.Helper()
	g, err := onceward.New(store, append([]onceward.Option{onceward.Logger(nil)}, opts...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = g.Shutdown(t.Context()) }) // already cancelled: it only stops the retries
	return g
}

type swapFunc func(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, error)

// A faultyLink is one process's way to a store.
type faultyLink struct {
	onceward.Store
	down  atomic.Bool
	trips atomic.Int64
	swaps atomic.Int64

	mu   sync.Mutex
	next swapFunc
}

// onNextSwap handles one Swap in place of the store.
func (l *faultyLink) onNextSwap(fn swapFunc) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.next = fn
}

func (l *faultyLink) loseNextReply() {
	l.onNextSwap(func(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
		_, _ = l.Store.Swap(ctx, old, rec)
		return onceward.Record{}, errCut
	})
}

func (l *faultyLink) Swap(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
	l.trips.Add(1)
	l.swaps.Add(1)
	if l.down.Load() {
		return onceward.Record{}, errCut
	}
	l.mu.Lock()
	swap := l.next
	l.next = nil
	l.mu.Unlock()
	if swap == nil {
		swap = l.Store.Swap
	}
	return swap(ctx, old, rec)
}

func (l *faultyLink) Get(ctx context.Context, name, key string) (onceward.Record, error) {
	l.trips.Add(1)
	if l.down.Load() {
		return onceward.Record{}, errCut
	}
	return l.Store.Get(ctx, name, key)
}

// call runs the key "k" of "op", and reports whether the work ran.
func call(ctx context.Context, g *onceward.Guard, result int, fail error, opts ...onceward.CallOption) (got int, ran bool, err error) {
	got, err = onceward.Do(ctx, g, "op", "k", func(context.Context) (int, error) {
		ran = true
		return result, fail
	}, opts...)
	return got, ran, err
}

func wantRun(t *testing.T, g *onceward.Guard, result int, opts ...onceward.CallOption) {
	t.Helper()
	if got, ran, err := call(t.Context(), g, result, nil, opts...); got != result || !ran || err != nil {
		t.Fatalf("got %d, ran %v, error %v; want a run that gives %d", got, ran, err, result)
	}
}

func wantReplay(t *testing.T, g *onceward.Guard, result int, opts ...onceward.CallOption) {
	t.Helper()
	if got, ran, err := call(t.Context(), g, -1, nil, opts...); got != result || ran || err != nil {
		t.Fatalf("got %d, ran %v, error %v; want a replay of %d", got, ran, err, result)
	}
}

func wantRefusal(t *testing.T, g *onceward.Guard, reason error, opts ...onceward.CallOption) onceward.RefusedError {
	t.Helper()
	_, ran, err := call(t.Context(), g, -1, nil, opts...)
	refusal, ok := errors.AsType[*onceward.RefusedError](err)
	if ran || !ok || !errors.Is(err, reason) {
		t.Fatalf("ran %v, error %v; want the refusal %v", ran, err, reason)
	}
	return *refusal
}

func wantState(t *testing.T, g *onceward.Guard, state onceward.State) onceward.Entry {
	t.Helper()
	e, err := g.Get(t.Context(), "op", "k")
	if err != nil || e.State != state {
		t.Fatalf("the key is %s (error %v), want %s", e.State, err, state)
	}
	return e
}

func begin(t *testing.T, g *onceward.Guard, opts ...onceward.CallOption) *onceward.Call {
	t.Helper()
	c, err := g.Begin(t.Context(), "op", "k", opts...)
	if err != nil || c.Replayed() {
		t.Fatalf("no claim: %v", err)
	}
	t.Cleanup(c.Release)
	return c
}

func leaveInDoubt(t *testing.T, g *onceward.Guard, opts ...onceward.CallOption) {
	t.Helper()
	if _, ran, err := call(t.Context(), g, 0, onceward.InDoubt(errBoom), opts...); !ran {
		t.Fatal(err)
	}
}
