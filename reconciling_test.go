package onceward_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward"
)

type askFunc = func(context.Context, onceward.Entry) (onceward.Verdict, error)

func doubtCharge(t *testing.T, g *onceward.Guard, key string, opts ...onceward.CallOption) (providerKey string) {
	t.Helper()
	_, err := onceward.Do(t.Context(), g, "charge", key, func(ctx context.Context) (string, error) {
		providerKey = onceward.CallFrom(ctx).ProviderKey()
		return "", onceward.InDoubt(errBoom)
	}, opts...)
	if !errors.Is(err, onceward.ErrInDoubt) {
		t.Fatal(err)
	}
	return providerKey
}

func keepReconciling(t *testing.T, g *onceward.Guard, fn askFunc) {
	var running sync.WaitGroup
	running.Go(func() { _ = g.KeepReconciling(t.Context(), "charge", fn) })
	t.Cleanup(running.Wait)
}

func chargeEntry(t *testing.T, g *onceward.Guard, key string) onceward.Entry {
	t.Helper()
	e, err := g.Get(t.Context(), "charge", key)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestDoubtClearsWithNoRetry(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store, onceward.Encrypt(make([]byte, 32)))
		providerKey := doubtCharge(t, g, "paid", onceward.Memo([]byte("order 7")))
		for _, key := range []string{"unpaid", "unknown", "failing", "panicking"} {
			doubtCharge(t, g, key)
		}
		if rec, _ := store.Get(t.Context(), "charge", "paid"); bytes.Contains(rec.Data, []byte("order 7")) {
			t.Fatal("the memo is stored in the clear")
		}
		before := chargeEntry(t, g, "unknown")
		keepReconciling(t, g, func(ctx context.Context, e onceward.Entry) (onceward.Verdict, error) {
			switch e.Key {
			case "paid":
				return onceward.Happened(string(e.Memo) + " " + onceward.CallFrom(ctx).ProviderKey()), nil
			case "unpaid":
				return onceward.DidNotHappen(), nil
			case "failing":
				return onceward.DidNotHappen(), errBoom
			case "panicking":
				panic(errBoom)
			default:
				return onceward.Verdict{}, nil
			}
		})
		time.Sleep(time.Minute)
		for key, want := range map[string]onceward.State{
			"paid": onceward.StateDone, "unpaid": onceward.StateAbsent,
			"unknown": onceward.StateInDoubt, "failing": onceward.StateInDoubt, "panicking": onceward.StateInDoubt,
		} {
			if got := chargeEntry(t, g, key).State; got != want {
				t.Errorf("%s is %s, want %s", key, got, want)
			}
		}
		if got, want := string(chargeEntry(t, g, "paid").Result), fmt.Sprintf("%q", "order 7 "+providerKey); got != want {
			t.Errorf("the result is %s, want %s", got, want)
		}
		if err := g.Resolve(t.Context(), before, onceward.DidNotHappen()); err != nil {
			t.Errorf("the asking has spoilt an operator's view: %v", err)
		}
	})
}

func TestReplicasTakeTurnsAndBackOff(t *testing.T) {
	asksBy := func(replicas int) (n int64) {
		var asks atomic.Int64
		bubble(t, func(t *testing.T, store onceward.Store) {
			doubtCharge(t, newGuard(t, store), "k")
			for range replicas {
				keepReconciling(t, newGuard(t, store), func(context.Context, onceward.Entry) (onceward.Verdict, error) {
					asks.Add(1)
					return onceward.Verdict{}, nil
				})
			}
			time.Sleep(time.Hour)
		})
		return asks.Load()
	}
	if one, ten := asksBy(1), asksBy(10); one < 20 || one > 50 || ten > one*5/4 {
		t.Fatalf("in an hour, one replica asked %d times, and ten %d", one, ten)
	}
}

func TestAVerdictIsDroppedIfTheKeyWasSentAgainMeanwhile(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		doubtCharge(t, g, "k")
		var asked atomic.Bool
		keepReconciling(t, g, func(context.Context, onceward.Entry) (onceward.Verdict, error) {
			if asked.Swap(true) {
				return onceward.Verdict{}, nil
			}
			doubtCharge(t, g, "k", onceward.OnDoubt(onceward.Rerun))
			return onceward.DidNotHappen(), nil
		})
		time.Sleep(time.Minute)
		if e := chargeEntry(t, g, "k"); e.State != onceward.StateInDoubt {
			t.Fatalf("the key is %s", e.State)
		}
	})
}

func TestAReplicaThatCannotReadAMemoDoesNotAsk(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		doubtCharge(t, newGuard(t, store, onceward.Encrypt(make([]byte, 32))), "k", onceward.Memo([]byte("order 7")))
		g := newGuard(t, store)
		blind := func(context.Context, onceward.Entry) (onceward.Verdict, error) {
			t.Error("it asked with no memo")
			return onceward.DidNotHappen(), nil
		}
		keepReconciling(t, g, blind)
		doubtCharge(t, g, "k", onceward.OnDoubt(onceward.Reconcile(blind)))
		time.Sleep(time.Minute)
	})
}

func TestAgeAndMemoAreThoseOfTheLastAttemptThatWasSent(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		patient := onceward.OnDoubt(onceward.Reconcile(func(_ context.Context, e onceward.Entry) (v onceward.Verdict, _ error) {
			if e.Age > time.Hour {
				v = onceward.DidNotHappen()
			}
			return v, nil
		}))
		doubtCharge(t, g, "k", onceward.Memo([]byte("first")))
		doubtCharge(t, g, "k", onceward.Memo([]byte("never sent")), patient)
		if e := chargeEntry(t, g, "k"); string(e.Memo) != "first" {
			t.Fatalf("the memo is %q", e.Memo)
		}
		time.Sleep(2 * time.Hour)
		_, _ = onceward.Do(t.Context(), g, "charge", "k", func(context.Context) (string, error) {
			if e := chargeEntry(t, g, "k"); e.Age > time.Second || string(e.Memo) != "second" { // as a crash would leave it
				t.Errorf("the age is %v, and the memo %q", e.Age, e.Memo)
			}
			return "", errBoom
		}, onceward.Memo([]byte("second")), patient)
		if e := chargeEntry(t, g, "k"); e.State != onceward.StateAbsent || !e.Resolved {
			t.Fatalf("the verdict is lost: %+v", e)
		}
	})
}

func TestReconcilingEndsWithTheGuard(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store)
		time.AfterFunc(time.Minute, func() { _ = g.Shutdown(t.Context()) })
		err := g.KeepReconciling(t.Context(), "charge", func(context.Context, onceward.Entry) (v onceward.Verdict, _ error) { return v, nil })
		if !errors.Is(err, onceward.ErrShutdown) {
			t.Fatal(err)
		}
	})
}
