// Package oncetest puts faults into your own tests, with no server and no signal. [EachCrash]
// crashes your code at every point in turn, [SeedDoubt] leaves a key in doubt, and [LoseReply]
// loses a store's reply. You bring the store, and count the effects.
//
// Each write to the store has a name, such as "the claim of charge", "the result of step ship"
// or "the commit of place". The second write of one name ends in " #2". A point is "before" or
// "after" a write. To see the names in your code, run [EachCrash] under go test -v.
package oncetest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/onceward/onceward"
)

// SeedDoubt leaves a new key in doubt, as a call of [onceward.Do] with these options would
// if it timed out. For a wrapped function, a request or a flow's step, use [CrashAt].
func SeedDoubt(t testing.TB, g *onceward.Guard, name, key string, opts ...onceward.CallOption) {
	t.Helper()
	before, err := g.Get(t.Context(), name, key)
	if err != nil {
		t.Fatalf("oncetest: %v", err)
	}
	if before.State != onceward.StateAbsent {
		t.Fatalf("oncetest: %q key %q is %s already", name, key, before.State)
	}
	_, callErr := onceward.Do(t.Context(), g, name, key, func(context.Context) (struct{}, error) {
		return struct{}{}, onceward.InDoubt(errors.New("seeded by oncetest"))
	}, opts...)
	if after, err := g.Get(t.Context(), name, key); after.State != onceward.StateInDoubt {
		t.Fatalf("oncetest: %q key %q is not in doubt, which a call in a transaction never is: %v", name, key, errors.Join(callErr, err))
	}
}

// LoseReply returns a store that applies the named write, such as "the commit of place", and
// then reports an error. Everything else goes through. The test fails if that write never comes.
func LoseReply(t testing.TB, store onceward.Store, write string) onceward.Store {
	t.Helper()
	l := &lossy{lose: write}
	t.Cleanup(func() {
		t.Helper()
		l.mu.Lock()
		defer l.mu.Unlock()
		if !slices.Contains(l.writes.names, write) {
			t.Errorf("oncetest: no reply was lost, since %q is not among the writes:%s", write, list(l.writes.names))
		}
	})
	return intercept(store, l)
}

var errReplyLost = errors.New("oncetest: the store's reply was lost")

// lossy is the interceptor of LoseReply.
type lossy struct {
	lose string

	mu     sync.Mutex
	writes history // under mu
}

func (*lossy) read(_ context.Context, do func() error) error { return do() }

func (l *lossy) write(_ context.Context, w write, do func() error) error {
	l.mu.Lock()
	name := l.writes.add(w.name)
	l.mu.Unlock()
	if err := do(); err != nil || name != l.lose {
		return err
	}
	return errReplyLost
}

func (*lossy) watch(ctx context.Context) context.Context { return ctx }

func (*lossy) opened(onceward.Tx) {}

func list(names []string) string { return strings.Join(append([]string{""}, names...), "\n\t") }
