package onceward_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/audit"
)

func wantTrail(t *testing.T, g *onceward.Guard, want string) {
	t.Helper()
	entries, err := audit.Of(g).History(t.Context(), audit.Key("op", "k"))
	var got []string
	for _, e := range entries {
		got = append(got, fmt.Sprint(e.Verdict, " ", e.Outcome))
		if e.Via != audit.Reconcile || e.Action != audit.Resolve || e.ByHand || !strings.Contains(e.Reason, "could not tell") {
			t.Errorf("got %+v", e)
		}
	}
	if err != nil || strings.Join(got, ", ") != want {
		t.Errorf("the trail has %q (error %v), want %q", got, err, want)
	}
}

func verdictAfter(v onceward.Verdict, first func()) func(context.Context, onceward.Entry) (onceward.Verdict, error) {
	return func(context.Context, onceward.Entry) (onceward.Verdict, error) {
		first()
		return v, nil
	}
}

func onRetry(v onceward.Verdict, first func()) onceward.CallOption {
	return onceward.OnDoubt(onceward.Reconcile(verdictAfter(v, first)))
}

func TestARetrysVerdictIsInTheTrail(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		leaveInDoubt(t, g)
		wantRefusal(t, g, onceward.ErrInDoubt, onRetry(onceward.Verdict{}, func() {}))
		wantTrail(t, g, "")
		leaveInDoubt(t, g, onRetry(onceward.DidNotHappen(), func() {}))
		wantReplay(t, g, 7, onRetry(onceward.Happened(7), func() {}))
		wantTrail(t, g, "happened done, did-not-happen done")
	})
}

func TestAVerdictThatCannotBeTracedIsNotActedOn(t *testing.T) {
	for _, v := range []onceward.Verdict{onceward.Happened(7), onceward.DidNotHappen()} {
		bubble(t, func(t *testing.T, store onceward.Store) {
			link := &faultyLink{Store: store}
			g := newGuard(t, link)
			leaveInDoubt(t, g)
			wantRefusal(t, g, onceward.ErrUnavailable, onRetry(v, link.loseNextReply))
			wantState(t, g, onceward.StateInDoubt)
		})
	}
}

func TestAVerdictThatLostItsKeyIsNotTracedAsDone(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		link := &faultyLink{Store: store}
		g, other := newGuard(t, link), newGuard(t, store)
		leaveInDoubt(t, g)
		_, _, _ = call(t.Context(), g, 0, nil, onRetry(onceward.Happened(7), func() {
			link.down.Store(true)
			time.Sleep(time.Minute)
			wantRun(t, other, 8, onceward.OnDoubt(onceward.Rerun))
			link.down.Store(false)
		}))
		wantReplay(t, other, 8)
		wantTrail(t, other, "happened unknown")
	})
}

func TestABackgroundVerdictIsInTheTrail(t *testing.T) {
	for want, v := range map[string]onceward.Verdict{
		"happened done":       onceward.Happened(7),
		"did-not-happen done": onceward.DidNotHappen(),
		"":                    onceward.Happened(func() {}), // it cannot be stored
	} {
		bubble(t, func(t *testing.T, store onceward.Store) {
			g := newGuard(t, store)
			leaveInDoubt(t, g)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			if err := g.KeepReconciling(ctx, "op", verdictAfter(v, func() {})); !errors.Is(err, context.DeadlineExceeded) {
				t.Fatal(err)
			}
			wantTrail(t, g, want)
		})
	}
}

func TestADamagedRetentionStopsNoChangeAndLosesNoEntry(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		if _, err := store.Swap(t.Context(), 0, onceward.Record{Name: audit.Name, Key: "retention", Version: 1, Data: []byte("?")}); err != nil {
			t.Fatal(err)
		}
		leaveInDoubt(t, g)
		wantReplay(t, g, 7, onRetry(onceward.Happened(7), func() {}))
		time.Sleep(2 * audit.DefaultRetention)
		wantTrail(t, g, "happened done")
	})
}
