package onceward_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"net"
	"os"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward"
)

func TestConcurrentCallersShareOneRun(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		guards := []*onceward.Guard{newGuard(t, store), newGuard(t, store)}
		var runs atomic.Int64
		var callers sync.WaitGroup
		for i := range 50 {
			callers.Go(func() {
				got, err := onceward.Do(t.Context(), guards[i%2], "op", "k", func(context.Context) (int64, error) {
					time.Sleep(time.Second)
					return runs.Add(1), nil
				})
				if got != 1 || err != nil {
					t.Errorf("got %d, %v", got, err)
				}
			})
		}
		callers.Wait()
	})
}

func TestRoundTrips(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		link := &faultyLink{Store: store}
		g := newGuard(t, link)
		wantRun(t, g, 1)
		first := link.trips.Swap(0)
		wantReplay(t, g, 1)
		if replay := link.trips.Load(); first != 2 || replay != 1 {
			t.Errorf("a new call took %d round trips and a replay %d, want 2 and 1", first, replay)
		}
	})
}

func TestWhatAnErrorMakesOfTheKey(t *testing.T) {
	absent, doubt, done := onceward.StateAbsent, onceward.StateInDoubt, onceward.StateDone
	timeout := fmt.Errorf("provider: %w", &net.OpError{Op: "read", Err: os.ErrDeadlineExceeded})
	nested := &onceward.RefusedError{Reason: onceward.ErrUnavailable, Cause: context.DeadlineExceeded}
	for name, tc := range map[string]struct {
		err         error
		live, ended onceward.State // while the work's context is live, and once it has ended
	}{
		"plain":                 {errBoom, absent, doubt},
		"network timeout":       {timeout, doubt, doubt},
		"deadline":              {context.DeadlineExceeded, doubt, doubt},
		"cancellation":          {fmt.Errorf("x: %w", context.Canceled), doubt, doubt},
		"not done":              {fmt.Errorf("x: %w", onceward.NotDone(timeout)), absent, absent},
		"in doubt":              {onceward.InDoubt(errBoom), doubt, doubt},
		"outer mark wins":       {onceward.InDoubt(onceward.NotDone(errBoom)), doubt, doubt},
		"joined with a timeout": {errors.Join(onceward.NotDone(errBoom), timeout), doubt, doubt},
		"permanent":             {onceward.Permanent(errBoom), done, doubt},
		"permanent timeout":     {onceward.Permanent(timeout), doubt, doubt},
		"permanent, not done":   {onceward.Permanent(onceward.NotDone(timeout)), done, done},
		"nested refusal":        {nested, absent, doubt},
	} {
		for cancelled, want := range map[bool]onceward.State{false: tc.live, true: tc.ended} {
			t.Run(fmt.Sprint(name, " cancelled=", cancelled), func(t *testing.T) {
				bubble(t, func(t *testing.T, store onceward.Store) {
					g := newGuard(t, store)
					ctx, cancel := context.WithCancel(t.Context())
					defer cancel()
					_, err := onceward.Do(ctx, g, "op", "k", func(context.Context) (int, error) {
						if cancelled {
							cancel()
						}
						return 0, tc.err
					})
					wantState(t, g, want)
					if errors.Is(err, onceward.ErrInDoubt) != (want == doubt) || (want != done && !errors.Is(err, tc.err)) {
						t.Errorf("the caller got %v", err)
					}
				})
			})
		}
	}
}

func TestPanicLeavesDoubt(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		defer func() {
			if p := recover(); p != "oops" {
				t.Errorf("recovered %v", p)
			}
			wantRefusal(t, g, onceward.ErrInDoubt)
		}()
		_, _ = onceward.Do(t.Context(), g, "op", "k", func(context.Context) (int, error) { panic("oops") })
	})
}

func TestPermanentErrorIsTheSameFirstAndOnReplay(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		_, _, first := call(t.Context(), g, 0, fmt.Errorf("charge: %w", onceward.PermanentCode("declined", errBoom)))
		_, ran, again := call(t.Context(), g, 0, nil)
		failure, ok := errors.AsType[*onceward.PermanentError](again)
		if ran || !ok || failure.Code != "declined" || failure.Message != "charge: boom" || !reflect.DeepEqual(first, again) {
			t.Fatalf("first %#v, then %#v", first, again)
		}
		if !errors.Is(again, errBoom) || errors.Is(again, io.EOF) {
			t.Error("errors.Is must find the sentinel, and no other")
		}
	})
}

func TestResultIsStoredThoughTheCallerCancels(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		ctx, cancel := context.WithCancel(t.Context())
		got, err := onceward.Do(ctx, g, "op", "k", func(context.Context) (int, error) { cancel(); return 7, nil })
		if got != 7 || err != nil {
			t.Fatalf("got %d, %v", got, err)
		}
		wantReplay(t, newGuard(t, store), 7)
	})
}

// twice runs a call and its replay, and returns the replay.
func twice[T any](t *testing.T, g *onceward.Guard, key string, result T) (T, error) {
	t.Helper()
	if _, err := onceward.Do(t.Context(), g, "op", key, func(context.Context) (T, error) { return result, nil }); err != nil {
		t.Errorf("%s: the first caller got %v", key, err)
	}
	return onceward.Do(t.Context(), g, "op", key, func(context.Context) (T, error) {
		t.Errorf("%s ran twice", key)
		return result, nil
	})
}

func replaysWhole[T any](t *testing.T, g *onceward.Guard, key string, result T) {
	t.Helper()
	if got, err := twice(t, g, key, result); err != nil || !reflect.DeepEqual(got, result) {
		t.Errorf("%s: replayed %#v, %v", key, got, err)
	}
}

func isNotKept[T any](t *testing.T, g *onceward.Guard, key string, result T, why string) {
	t.Helper()
	if _, err := twice(t, g, key, result); !errors.Is(err, onceward.ErrResultNotKept) || !strings.Contains(err.Error(), why) {
		t.Errorf("%s: the replay gave %v, want ErrResultNotKept with %q", key, err, why)
	}
}

func TestEmptyResultsAreReplayed(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		replaysWhole(t, g, "zero", 0)
		replaysWhole(t, g, "empty string", "")
		replaysWhole(t, g, "nil pointer", (*int)(nil))
		replaysWhole[any](t, g, "nil", nil)
		replaysWhole(t, g, "empty slice", []int{})
		replaysWhole(t, g, "nil slice", []byte(nil))
	})
}

type entity struct {
	ID   int
	Meta any
}

func (e entity) Equal(other entity) bool { return e.ID == other.ID }

func TestReplayNeverSilentlyDiffers(t *testing.T) {
	type secretive struct{ Shown, hidden int }
	type stamped struct {
		time.Time
		ID int
	}
	g := newGuard(t, newStore())
	isNotKept(t, g, "unexported", secretive{1, 2}, ".hidden")
	isNotKept(t, g, "promoted marshaler", stamped{time.Now(), 7}, ".ID")
	isNotKept(t, g, "int in any", map[string]any{"n": 1}, "from int to float64")
	isNotKept(t, g, "broken text", "\xff", "changed")
	isNotKept(t, g, "broken text in a field", []struct{ Name string }{{"\xff"}}, "[0].Name")
	isNotKept(t, g, "clashing names", struct {
		A int
		B int `json:"A"`
	}{1, 2}, ".A")
	isNotKept(t, g, "equal by id", entity{1, int64(1)}, ".Meta")
	isNotKept(t, g, "NaN", math.NaN(), "NaN")
	isNotKept(t, g, "channel", make(chan int), "chan")
	isNotKept(t, g, "too large", make([]byte, onceward.MaxResult), "over the limit")

	type receipt struct {
		At     time.Time
		Amount *big.Int
		IP     net.IP
	}
	want := receipt{time.Now(), big.NewInt(1 << 62), net.IP{10, 0, 0, 1}}
	if got, err := twice(t, g, "value types", want); err != nil || !got.At.Equal(want.At) || got.Amount.Cmp(want.Amount) != 0 {
		t.Errorf("replayed %v, %v", got, err)
	}
}

func TestTTLCountsFromTheEndOfTheWork(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store, onceward.TTL(time.Second), onceward.Lease(time.Second))
		c := begin(t, g, onceward.TTL(time.Second))
		time.Sleep(5 * time.Second)
		wantRefusal(t, g, onceward.ErrInProgress, onceward.Wait(0))
		c.Complete([]byte("1"))
		time.Sleep(900 * time.Millisecond)
		wantReplay(t, g, 1)
		time.Sleep(200 * time.Millisecond)
		wantRun(t, g, 2, onceward.TTL(0)) // an explicit zero beats the Guard's default
		time.Sleep(1000 * time.Hour)
		wantReplay(t, g, 2)
	})
}

func TestBeginIgnoresTheDefaultsForDo(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store, onceward.TTL(time.Second))
		begin(t, g).Complete([]byte("1"))
		time.Sleep(time.Hour)
		wantReplay(t, g, 1)
	})
}

func TestWaiting(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		owner := begin(t, g)
		if refusal := wantRefusal(t, g, onceward.ErrInProgress, onceward.Wait(time.Minute)); refusal.Age != time.Minute {
			t.Errorf("refused at age %v, want a minute", refusal.Age)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, ran, err := call(ctx, g, 0, nil); ran || !errors.Is(err, onceward.ErrInProgress) {
			t.Errorf("after a refusal, the next caller ran (%v) or got %v", ran, err)
		}

		start := time.Now()
		time.AfterFunc(time.Second, owner.Release)
		wantRun(t, g, 2)
		if waited := time.Since(start); waited != time.Second {
			t.Errorf("a waiter in the owner's process woke after %v, want at once", waited)
		}
	})
}

func TestReenteringOwnKeyFailsAtOnce(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		owner := begin(t, g)
		for _, inner := range []*onceward.Guard{g, newGuard(t, store)} {
			_, err := onceward.Do(owner.Context(), inner, "other", "k", func(ctx context.Context) (int, error) {
				got, _, err := call(ctx, inner, 0, nil, onceward.Wait(time.Hour))
				return got, err
			})
			if refusal, ok := errors.AsType[*onceward.RefusedError](err); !ok || refusal.Name != "op" || refusal.Age != 0 {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestOtherFingerprintIsRefusedInEveryState(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store, onceward.OnDoubt(onceward.Rerun))
		first, other := onceward.Fingerprint([]byte("a")), onceward.Fingerprint([]byte("b"))
		owner := begin(t, g, first)
		wantRefusal(t, g, onceward.ErrMismatch, other)
		owner.Doubt("test")
		wantRefusal(t, g, onceward.ErrMismatch, other)
		wantRun(t, g, 1, first)
		if stored := wantRefusal(t, g, onceward.ErrMismatch).Fingerprint; string(stored) != "a" {
			t.Errorf("the stored fingerprint is %q", stored)
		}
	})
}

func TestTrackReplayIgnoresNestedCalls(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		wantRun(t, g, 1)
		ctx, replayed := onceward.TrackReplay(t.Context())
		for _, want := range []bool{false, true} {
			_, _ = onceward.Do(ctx, g, "outer", "k", func(ctx context.Context) (int, error) {
				got, _, err := call(ctx, g, 0, nil)
				if c := onceward.CallFrom(ctx); replayed() || c.Name() != "outer" || c.Key() != "k" || c.Attempt() != 1 {
					t.Error("the nested replay was reported, or the context names another call")
				}
				return got, err
			})
			if replayed() != want {
				t.Errorf("replayed() = %v", !want)
			}
		}
	})
}

func TestBadArgumentsAreNamed(t *testing.T) {
	g := newGuard(t, newStore())
	for _, id := range [][2]string{{"", "k"}, {"op", ""}, {strings.Repeat("n", 256), "k"}, {"op", strings.Repeat("k", 1025)}} {
		if _, err := g.Begin(t.Context(), id[0], id[1]); !errors.Is(err, onceward.ErrInvalidKey) {
			t.Errorf("%.10q: %v", id, err)
		}
	}
	if _, err := onceward.New(newStore(), onceward.Lease(0)); err == nil || !strings.Contains(err.Error(), "lease") {
		t.Errorf("a lease of zero: %v", err)
	}
}

func TestShutdownWaitsForRunningCalls(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		owner := begin(t, g)
		stopped := make(chan error, 1)
		go func() { stopped <- g.Shutdown(t.Context()) }()
		synctest.Wait()
		wantRefusal(t, g, onceward.ErrShutdown)
		if _, err := onceward.Do(owner.Context(), g, "step", "k", func(context.Context) (int, error) { return 0, nil }); err != nil {
			t.Errorf("a nested call was refused: %v", err)
		}
		if len(stopped) > 0 {
			t.Fatal("Shutdown did not wait")
		}
		owner.Complete([]byte("1"))
		if err := <-stopped; err != nil {
			t.Fatal(err)
		}
		wantReplay(t, newGuard(t, store), 1)
	})
}
