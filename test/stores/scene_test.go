package stores_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward"
)

var errCut = errors.New("link cut")

// A scene is one case, which plays on the key "k" of a name of its own.
type scene struct {
	*testing.T
	connect func(*testing.T) onceward.Store
	name    string
}

// A link lets a case cut the way to a store, or act between a write and its reply.
type link struct {
	onceward.Store
	down  atomic.Bool
	after func(onceward.Record) error
}

func (l *link) Swap(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
	if l.down.Load() && rec.Unfinished && old != 0 {
		return onceward.Record{}, errCut // only renewals fail
	}
	stored, err := l.Store.Swap(ctx, old, rec)
	if err == nil && l.after != nil {
		err = l.after(rec)
	}
	return stored, err
}

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) guard(opts ...onceward.Option) *onceward.Guard {
	return s.guardOn(s.connect(s.T), opts...)
}

func (s *scene) guardOn(store onceward.Store, opts ...onceward.Option) *onceward.Guard {
	g, err := onceward.New(store, append(opts, onceward.Logger(nil), onceward.StoreTimeout(time.Minute))...)
	s.must(err)
	s.Cleanup(func() { g.Shutdown(s.Context()) })
	return g
}

func (s *scene) begin(g *onceward.Guard, opts ...onceward.CallOption) *onceward.Call {
	s.Helper()
	c, err := g.Begin(s.Context(), s.name, "k", opts...)
	s.must(err)
	return c
}

// lapsed returns a claim that is in doubt because its renewals fail.
func (s *scene) lapsed() *onceward.Call {
	l := &link{Store: s.connect(s.T)}
	owner := s.begin(s.guardOn(l, onceward.Lease(300*time.Millisecond)))
	l.down.Store(true)
	<-owner.Context().Done()
	time.Sleep(300 * time.Millisecond)
	s.await(onceward.StateInDoubt)
	return owner
}

func (s *scene) await(state onceward.State) onceward.Entry {
	s.Helper()
	g := s.guard()
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		e, err := g.Get(s.Context(), s.name, "k")
		s.must(err)
		if e.State == state {
			return e
		}
		if time.Since(start) > time.Minute {
			s.Fatalf("the key stays %s, want %s", e.State, state)
		}
	}
}

// wantResult calls with work that would give offered.
func (s *scene) wantResult(g *onceward.Guard, offered, want int) {
	s.Helper()
	got, err := onceward.Do(s.Context(), g, s.name, "k", func(context.Context) (int, error) { return offered, nil })
	if got != want || err != nil {
		s.Fatalf("got %d, %v; want %d", got, err, want)
	}
}

func (s *scene) wantRefusal(g *onceward.Guard, reason error) {
	s.Helper()
	_, err := onceward.Do(s.Context(), g, s.name, "k", func(context.Context) (int, error) { return 0, nil }, onceward.Wait(0))
	if !errors.Is(err, reason) {
		s.Fatalf("got %v, want %v", err, reason)
	}
}
