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
	"github.com/onceward/onceward/store/memstore"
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

func TestAShortRetentionKeepsTheTraceOfWhoSetIt(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		for range 2 {
			if err := g.SetAuditRetention(t.Context(), time.Second); err != nil {
				t.Fatal(err)
			}
		}
		time.Sleep(time.Hour)
		got, _, err := audit.Of(g).Page(t.Context(), audit.Filter{}, "", 10)
		if err != nil || len(got) != 1 || got[0].Reason != "from 400d to 1s" || got[0].Via != audit.Service || got[0].Outcome != audit.Done {
			t.Errorf("the trail has %+v, %v", got, err)
		}
	})
}

func TestAFullStoreTakesAForgetAndThenItsEntry(t *testing.T) {
	g := newGuard(t, memstore.New(memstore.MaxKeys(2)))
	for _, key := range []string{"a", "b"} {
		if _, err := onceward.Do(t.Context(), g, "op", key, func(context.Context) (int, error) { return 1, nil }); err != nil {
			t.Fatal(err)
		}
	}
	forgetBoth := func() error {
		for e, err := range g.List(t.Context(), onceward.Query{}) {
			if err := errors.Join(err, g.Forget(t.Context(), e)); err != nil {
				return err
			}
		}
		return nil
	}
	trail, entry := audit.Of(g), audit.Entry{Action: audit.Resolve, Subject: audit.Key("op", "a")}
	if err := trail.Do(t.Context(), entry, forgetBoth); !errors.Is(err, audit.ErrNotRecorded) {
		t.Errorf("a change that frees no room got %v", err)
	}
	entry.Action = audit.Forget
	if err := trail.Do(t.Context(), entry, forgetBoth); err != nil {
		t.Fatal(err)
	}
	got, err := trail.History(t.Context(), entry.Subject)
	if err != nil || len(got) != 1 || got[0].Outcome != audit.Done {
		t.Errorf("the trail has %+v, %v", got, err)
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
