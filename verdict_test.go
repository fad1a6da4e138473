package onceward_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward"
)

func TestMisspeltVerdictIsRefusedAndCanBeCorrected(t *testing.T) {
	type receipt struct{ Amount int }
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		charge := func() (receipt, error) {
			return onceward.Do(t.Context(), g, "op", "k", func(context.Context) (receipt, error) {
				return receipt{}, onceward.InDoubt(errBoom)
			}, onceward.TTL(time.Hour))
		}
		_, _ = charge()
		if err := g.Resolve(t.Context(), wantState(t, g, onceward.StateInDoubt), onceward.Happened(onceward.Encoded(`{"Amuont":5}`))); err != nil {
			t.Fatal(err)
		}
		if _, err := charge(); !errors.Is(err, onceward.ErrResultNotKept) || !strings.Contains(err.Error(), "Amuont") {
			t.Fatalf("the replay gave %v", err)
		}
		mistyped := wantState(t, g, onceward.StateDone)
		if err := g.Correct(t.Context(), mistyped, onceward.Happened(receipt{5})); err != nil {
			t.Fatal(err)
		}
		if got, err := charge(); got.Amount != 5 || wantState(t, g, onceward.StateDone).ExpiresIn != time.Hour {
			t.Errorf("after the correction, got %v, %v", got, err)
		}
		if err := g.Correct(t.Context(), mistyped, onceward.DidNotHappen()); !errors.Is(err, onceward.ErrChanged) {
			t.Errorf("a stale correction gave %v", err)
		}
	})
}

func TestOutcomeOfTheWorkCannotBeCorrected(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		wantRun(t, g, 1)
		e := wantState(t, g, onceward.StateDone)
		e.Resolved = true
		if err := g.Correct(t.Context(), e, onceward.DidNotHappen()); err == nil {
			t.Error("it was corrected")
		}
		wantReplay(t, g, 1)
	})
}

func TestDidNotHappenCanBeToldFromALostRecord(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		begin(t, g).Release()
		if wantState(t, g, onceward.StateAbsent).Resolved {
			t.Error("a release looks like a verdict")
		}
		leaveInDoubt(t, g)
		if err := g.Resolve(t.Context(), wantState(t, g, onceward.StateInDoubt), onceward.DidNotHappen()); err != nil {
			t.Fatal(err)
		}
		time.Sleep(29 * 24 * time.Hour)
		if !wantState(t, g, onceward.StateAbsent).Resolved {
			t.Error("the verdict is forgotten")
		}
		wantRun(t, g, 1)
	})
}

func TestInconclusiveReconcileKeepsTheClockOfExpireDoubt(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		unsure := onceward.Reconcile(func(context.Context, onceward.Entry) (onceward.Verdict, error) { return onceward.Verdict{}, nil })
		g := newGuard(t, store, onceward.ExpireDoubt(time.Hour), onceward.OnDoubt(unsure))
		leaveInDoubt(t, g)
		time.Sleep(50 * time.Minute)
		wantRefusal(t, g, onceward.ErrInDoubt)
		time.Sleep(11 * time.Minute)
		wantRun(t, g, 1)
	})
}

func TestReplayedCallHasAContextThatHasEnded(t *testing.T) {
	g := newGuard(t, newStore())
	wantRun(t, g, 1)
	c, err := g.Begin(t.Context(), "op", "k")
	if err != nil || c.Context().Err() == nil || onceward.CallFrom(c.Context()) != nil {
		t.Errorf("got %v, and a context with the error %v", err, c.Context().Err())
	}
}
