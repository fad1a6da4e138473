package stores_test

import (
	"context"
	"crypto/rand"
	"errors"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward"
)

// runGuardCases takes a function that connects anew to one store.
func runGuardCases(t *testing.T, connect func(*testing.T) onceward.Store) {
	var cases sync.WaitGroup // they mostly wait, so all run at once, whatever -parallel says
	for name, run := range guardCases {
		cases.Go(func() { t.Run(name, func(t *testing.T) { run(&scene{t, connect, rand.Text()}) }) })
	}
	cases.Wait()
	t.Run("a search finds the exact key first", func(t *testing.T) { searchFindsTheExactKeyFirst(&scene{t, connect, rand.Text()}) })
}

var guardCases = map[string]func(*scene){
	"many callers in two processes share one run": func(s *scene) {
		guards := []*onceward.Guard{s.guard(), s.guard()}
		var runs atomic.Int64
		var callers sync.WaitGroup
		for i := range 50 {
			callers.Go(func() {
				got, err := onceward.Do(s.Context(), guards[i%2], s.name, "k", func(context.Context) (int64, error) {
					time.Sleep(50 * time.Millisecond)
					return runs.Add(1), nil
				})
				if got != 1 || err != nil {
					s.Errorf("got %d, %v", got, err)
				}
			})
		}
		callers.Wait()
	},

	"a refusal releases nothing": func(s *scene) {
		defer s.begin(s.guard()).Release()
		s.wantRefusal(s.guard(), onceward.ErrInProgress)
		s.wantRefusal(s.guard(), onceward.ErrInProgress)
	},

	"work outlasts its lease and its TTL": func(s *scene) {
		owner, other := s.begin(s.guard(onceward.Lease(3*time.Second)), onceward.TTL(time.Second)), s.guard()
		defer owner.Release()
		for start := time.Now(); time.Since(start) < 4*time.Second; time.Sleep(100 * time.Millisecond) {
			s.wantRefusal(other, onceward.ErrInProgress)
		}
	},

	"a takeover loses to a late completion": func(s *scene) {
		owner, l := s.lapsed(), &link{Store: s.connect(s.T)}
		var once sync.Once
		l.after = func(onceward.Record) error { once.Do(func() { owner.Complete([]byte("1")) }); return nil }
		s.wantResult(s.guardOn(l, onceward.OnDoubt(onceward.Rerun)), 2, 1)
	},

	"an old owner leaves its successor alone": func(s *scene) {
		for _, end := range []func(*onceward.Call){(*onceward.Call).Release, func(c *onceward.Call) { c.Complete([]byte("1")) }} {
			s.name = rand.Text()
			old, g := s.lapsed(), s.guard(onceward.OnDoubt(onceward.Rerun))
			s.wantResult(g, 2, 2)
			end(old)
			s.wantResult(g, 3, 2)
		}
	},

	"a result is stored though the caller cancels": func(s *scene) {
		ctx, cancel := context.WithCancel(s.Context())
		_, _ = onceward.Do(ctx, s.guard(), s.name, "k", func(context.Context) (int, error) { cancel(); return 1, nil })
		s.wantResult(s.guard(), 2, 1)
	},

	"a timeout is doubt, past the TTL and a failed reconcile": func(s *scene) {
		g := s.guard(onceward.TTL(time.Millisecond))
		_, _ = onceward.Do(s.Context(), g, s.name, "k", func(context.Context) (int, error) { return 0, context.DeadlineExceeded })
		s.wantRefusal(s.guard(onceward.TTL(time.Millisecond), onceward.OnDoubt(onceward.Reconcile(
			func(context.Context, onceward.Entry) (onceward.Verdict, error) { return onceward.Verdict{}, errCut },
		))), onceward.ErrInDoubt)
		time.Sleep(20 * time.Millisecond)
		s.wantRefusal(g, onceward.ErrInDoubt)
	},

	"a late verdict leaves a later run alone": func(s *scene) {
		g := s.guard()
		s.begin(g).Doubt("test")
		seen := s.await(onceward.StateInDoubt)
		s.must(g.Resolve(s.Context(), seen, onceward.DidNotHappen()))
		s.wantResult(g, 1, 1)
		if err := g.Resolve(s.Context(), seen, onceward.DidNotHappen()); !errors.Is(err, onceward.ErrChanged) {
			s.Errorf("the late verdict got %v", err)
		}
		s.wantResult(g, 2, 1)
	},

	"a claim of unknown fate, and its late copy, are no doubt": func(s *scene) {
		l, sent := &link{Store: s.connect(s.T)}, make(chan onceward.Record, 1)
		l.after = func(rec onceward.Record) error {
			if !rec.Unfinished {
				return nil
			}
			sent <- rec
			return errCut
		}
		g := s.guardOn(l)
		s.wantRefusal(g, onceward.ErrUnavailable)
		s.must(g.Shutdown(s.Context()))
		_, err := l.Store.Swap(s.Context(), 0, <-sent)
		s.must(err)
		s.wantResult(s.guard(), 1, 1)
	},

	"empty results are replayed": func(s *scene) {
		g := s.guard()
		replaysWhole(s, g, "zero", 0)
		replaysWhole(s, g, "empty", "")
		replaysWhole[any](s, g, "nil", nil)
		replaysWhole(s, g, "slice", []int{})
	},
}

func replaysWhole[T any](s *scene, g *onceward.Guard, key string, result T) {
	runs := 0
	for range 2 {
		got, err := onceward.Do(s.Context(), g, s.name, key, func(context.Context) (T, error) { runs++; return result, nil })
		if err != nil || runs != 1 || !reflect.DeepEqual(got, result) {
			s.Errorf("%s: got %#v, %v, after %d runs", key, got, err, runs)
		}
	}
}
