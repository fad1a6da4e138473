package onceward_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/onceward/onceward"
)

var rerun = onceward.OnDoubt(onceward.Rerun)

func reconcileAs(v onceward.Verdict, err error) onceward.Setting {
	return onceward.OnDoubt(onceward.Reconcile(func(context.Context, onceward.Entry) (onceward.Verdict, error) { return v, err }))
}

func TestHeldKeyOutlivesItsTTL(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		leaveInDoubt(t, g, onceward.TTL(time.Second))
		time.Sleep(1000 * time.Hour)
		if age := wantRefusal(t, g, onceward.ErrInDoubt).Age; age != 1000*time.Hour {
			t.Errorf("age %v", age)
		}
	})
}

func TestDoubtExpiresOnlyWhenAsked(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		leaveInDoubt(t, g, onceward.ExpireDoubt(time.Hour))
		time.Sleep(59 * time.Minute)
		wantRefusal(t, g, onceward.ErrInDoubt)
		time.Sleep(2 * time.Minute)
		wantRun(t, g, 1)
	})
}

func TestFailedTakeoverReturnsToDoubt(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		leaveInDoubt(t, g)
		if _, ran, _ := call(t.Context(), g, 0, onceward.NotDone(errBoom), rerun); !ran {
			t.Fatal("Rerun did not run")
		}
		if e := wantState(t, g, onceward.StateInDoubt); e.Attempt != 2 || e.Reason != "the work could not tell its outcome" {
			t.Errorf("entry %+v", e)
		}
		wantRun(t, g, 3, rerun)
		wantReplay(t, g, 3)
	})
}

func TestReconcileThatCannotTellLeavesDoubt(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		leaveInDoubt(t, g)
		wantRefusal(t, g, errBoom, reconcileAs(onceward.DidNotHappen(), errBoom))
		wantRefusal(t, g, onceward.ErrInDoubt, reconcileAs(onceward.Verdict{}, nil))
		wantRefusal(t, g, onceward.ErrInDoubt, reconcileAs(onceward.Happened("not an int"), nil))
		defer func() {
			_ = recover()
			wantState(t, g, onceward.StateInDoubt)
		}()
		wantRun(t, g, 0, onceward.OnDoubt(onceward.Reconcile(
			func(context.Context, onceward.Entry) (onceward.Verdict, error) { panic("oops") })))
	})
}

func TestReconcileHappened(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		leaveInDoubt(t, g)
		wantReplay(t, g, 7, onceward.OnDoubt(onceward.Reconcile(func(_ context.Context, e onceward.Entry) (onceward.Verdict, error) {
			wantRefusal(t, g, onceward.ErrInProgress, rerun, onceward.Wait(time.Hour)) // it holds the claim
			if e.Key != "k" || e.State != onceward.StateInDoubt {
				t.Errorf("asked about %+v", e)
			}
			return onceward.Happened(int64(7)), nil
		})))
		wantReplay(t, g, 7)
	})
}

func TestReconcileDidNotHappenClearsDoubt(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		leaveInDoubt(t, g)
		if _, ran, _ := call(t.Context(), g, 0, errBoom, reconcileAs(onceward.DidNotHappen(), nil)); !ran {
			t.Fatal("the work did not run")
		}
		wantState(t, g, onceward.StateAbsent)
	})
}

func TestResolveHappenedKeepsFingerprintAndTTL(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		request := onceward.Fingerprint([]byte("a"))
		leaveInDoubt(t, g, request, onceward.TTL(time.Hour), onceward.Note("POST /orders"))
		if err := g.Resolve(t.Context(), wantState(t, g, onceward.StateInDoubt), onceward.Happened(7)); err != nil {
			t.Fatal(err)
		}
		wantReplay(t, g, 7, request)
		if e := wantState(t, g, onceward.StateDone); e.ExpiresIn != time.Hour || e.Note != "POST /orders" {
			t.Errorf("entry %+v", e)
		}
	})
}

func TestLateCommandLeavesALaterRunAlone(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		leaveInDoubt(t, g)
		seen := wantState(t, g, onceward.StateInDoubt)
		if err := g.Resolve(t.Context(), seen, onceward.DidNotHappen()); err != nil {
			t.Fatal(err)
		}
		leaveInDoubt(t, g) // the hardest case: the later run is in doubt too
		for _, err := range []error{g.Resolve(t.Context(), seen, onceward.DidNotHappen()), g.Forget(t.Context(), seen)} {
			if !errors.Is(err, onceward.ErrChanged) {
				t.Errorf("got %v", err)
			}
		}
		wantState(t, g, onceward.StateInDoubt)
	})
}

func TestForget(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		owner := begin(t, g)
		if err := g.Forget(t.Context(), wantState(t, g, onceward.StateRunning)); !errors.Is(err, onceward.ErrInProgress) {
			t.Errorf("forgetting a running call: %v", err)
		}
		owner.Complete([]byte("1"))
		done := wantState(t, g, onceward.StateDone)
		if g.Resolve(t.Context(), done, onceward.DidNotHappen()) == nil {
			t.Error("a key that is done was resolved")
		}
		if err := errors.Join(g.Forget(t.Context(), done), g.Forget(t.Context(), done)); err != nil {
			t.Fatal(err)
		}
		wantRun(t, g, 2)
	})
}

func TestListShowsNoReleasedKeys(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		for key, fail := range map[string]error{"done": nil, "released": errBoom, "in-doubt": context.Canceled} {
			_, _ = onceward.Do(t.Context(), g, "op", key, func(context.Context) (int, error) { return 0, fail })
		}
		for q, want := range map[onceward.Query]int{{}: 2, {Unfinished: true}: 1, {Name: "other"}: 0} {
			n := 0
			for e, err := range g.List(t.Context(), q) {
				n++
				if err != nil || e.Key != string(e.State) {
					t.Errorf("listed %+v, %v", e, err)
				}
			}
			if n != want {
				t.Errorf("%+v listed %d, want %d", q, n, want)
			}
		}
	})
}

func TestAnAdaptersKeyTakesOnlyAnEncodedResult(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		begin(t, g).Doubt("test")
		doubted := wantState(t, g, onceward.StateInDoubt)
		if g.Resolve(t.Context(), doubted, onceward.Happened(7)) == nil {
			t.Fatal("JSON was stored where an adapter expects its own format")
		}
		if err := g.Resolve(t.Context(), doubted, onceward.Happened(onceward.Encoded("7"))); err != nil {
			t.Fatal(err)
		}
		wantReplay(t, g, 7)
	})
}
