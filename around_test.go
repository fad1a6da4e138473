package onceward_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/onceward/onceward"
)

type hookKey struct{}

// logHook notes where it is entered and left, and adds its label to the context.
func logHook(log *[]string, label string) onceward.Option {
	return onceward.Around(func(ctx context.Context, name, key string) (context.Context, func(onceward.Event)) {
		*log = append(*log, fmt.Sprint(label, " enters ", name, "/", key))
		outer, _ := ctx.Value(hookKey{}).(string)
		return context.WithValue(ctx, hookKey{}, outer+label), func(e onceward.Event) {
			*log = append(*log, fmt.Sprint(label, " leaves ", e.Kind, " after ", e.Duration))
		}
	})
}

func TestHooksNestAroundTheWorkAndTheObservers(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		var log []string
		g := newGuard(t, store, logHook(&log, "a"), logHook(&log, "b"), onceward.Observe(func(ctx context.Context, _ onceward.Event) {
			log = append(log, fmt.Sprint("observed in ", ctx.Value(hookKey{})))
		}))
		_, err := onceward.Do(t.Context(), g, "op", "k", func(ctx context.Context) (int, error) {
			log = append(log, fmt.Sprint("work in ", ctx.Value(hookKey{})))
			time.Sleep(time.Second)
			return 1, nil
		}, onceward.Detach())
		want := []string{"a enters op/k", "b enters op/k", "work in ab", "observed in ab", "b leaves ran after 1s", "a leaves ran after 1s"}
		if err != nil || !slices.Equal(log, want) {
			t.Errorf("got %q and %v, want %q", log, err, want)
		}
	})
}

func TestAHookIsLeftOnceHoweverTheCallEnds(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		var log []string
		link := &faultyLink{Store: store}
		g := newGuard(t, link, logHook(&log, "a"), onceward.FailOpen())
		want := func(kind onceward.Kind) {
			t.Helper()
			if want := []string{"a enters op/k", fmt.Sprint("a leaves ", kind, " after 0s")}; !slices.Equal(log, want) {
				t.Errorf("got %q, want %q", log, want)
			}
			log = nil
		}
		reconcile := func(v onceward.Verdict) onceward.CallOption {
			return onceward.OnDoubt(onceward.Reconcile(func(context.Context, onceward.Entry) (onceward.Verdict, error) { return v, nil }))
		}

		c := begin(t, g)
		c.Release()
		c.Doubt("a second end")
		want(onceward.KindReleased)
		leaveInDoubt(t, g)
		want(onceward.KindInDoubt)
		wantRefusal(t, g, onceward.ErrInDoubt)
		want(onceward.KindRefused)
		wantRefusal(t, g, onceward.ErrInDoubt, reconcile(onceward.Verdict{}))
		want(onceward.KindRefused)
		wantReplay(t, g, 7, reconcile(onceward.Happened(7)))
		want(onceward.KindReplayed)
		wantReplay(t, g, 7)
		want(onceward.KindReplayed)
		link.down.Store(true)
		wantRun(t, g, 1)
		want(onceward.KindUnguarded)
		link.down.Store(false)
		_ = g.Shutdown(t.Context())
		wantRefusal(t, g, onceward.ErrShutdown)
		want(onceward.KindRefused)
	})
}

func TestAHookCannotCutTheWorkLooseFromItsCaller(t *testing.T) {
	for name, loosen := range map[string]func(unrelated, given context.Context) context.Context{
		"another context": func(unrelated, _ context.Context) context.Context { return unrelated },
		"no cancellation": func(_, given context.Context) context.Context { return context.WithoutCancel(given) },
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, store onceward.Store) {
				left := 0
				g := newGuard(t, store, onceward.Around(func(ctx context.Context, _, _ string) (context.Context, func(onceward.Event)) {
					return loosen(t.Context(), ctx), func(onceward.Event) { left++ }
				}))
				ctx, cancel := context.WithCancel(context.WithValue(t.Context(), hookKey{}, "the caller's"))
				defer cancel()
				_, err := onceward.Do(ctx, g, "op", "k", func(ctx context.Context) (int, error) {
					cancel()
					if ctx.Err() == nil || ctx.Value(hookKey{}) == nil {
						t.Errorf("the work's context has the error %v and the value %v", ctx.Err(), ctx.Value(hookKey{}))
					}
					return 1, nil
				})
				if err != nil || left != 1 {
					t.Errorf("got %v, and the hook was left %d times", err, left)
				}
			})
		})
	}
}

// A brokenLog panics at each line.
type brokenLog struct{ slog.Handler }

func (brokenLog) Enabled(context.Context, slog.Level) bool  { return true }
func (brokenLog) Handle(context.Context, slog.Record) error { panic("the logger's bug") }

func TestABrokenHookStrandsNoClaim(t *testing.T) {
	for name, hook := range map[string]func(context.Context, string, string) (context.Context, func(onceward.Event)){
		"panics on entering": func(context.Context, string, string) (context.Context, func(onceward.Event)) { panic("a bug") },
		"returns nothing":    func(context.Context, string, string) (context.Context, func(onceward.Event)) { return nil, nil },
		"panics on leaving": func(ctx context.Context, _, _ string) (context.Context, func(onceward.Event)) {
			return ctx, func(onceward.Event) { panic("a bug") }
		},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, store onceward.Store) {
				var log []string
				g := newGuard(t, store, logHook(&log, "a"), onceward.Around(hook), onceward.Logger(slog.New(brokenLog{})))
				wantRun(t, g, 1)
				wantReplay(t, g, 1)
				if err := g.Shutdown(t.Context()); err != nil || len(log) != 4 {
					t.Errorf("Shutdown gave %v, and the outer hook saw %q", err, log)
				}
			})
		})
	}
}
