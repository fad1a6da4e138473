package onceward_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/memstore"
)

// lapsed returns a claim whose owner could not renew it, and whose link is back.
func lapsed(t *testing.T, store onceward.Store) *onceward.Call {
	t.Helper()
	link := &faultyLink{Store: store}
	owner := begin(t, newGuard(t, link))
	link.down.Store(true)
	time.Sleep(30*time.Second + time.Millisecond)
	link.down.Store(false)
	return owner
}

func TestOwnerIsCancelledBeforeAnyoneSeesDoubt(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		link, other := &faultyLink{Store: store}, newGuard(t, store)
		owner := begin(t, newGuard(t, link))
		link.down.Store(true)
		<-owner.Context().Done()
		wantState(t, other, onceward.StateRunning)
		if err := owner.Fail(owner.Context().Err()); !errors.Is(err, onceward.ErrLeaseLost) || !errors.Is(err, onceward.ErrInDoubt) {
			t.Errorf("the owner got %v", err)
		}
		wantRefusal(t, other, onceward.ErrInDoubt)
	})
}

func TestLapsedOwnerCompletesIfNobodyTookOver(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		lapsed(t, store).Complete([]byte("1"))
		wantReplay(t, newGuard(t, store), 1)
	})
}

func TestLapsedOwnerCorrectsAWrongVerdict(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		owner, g := lapsed(t, store), newGuard(t, store)
		if err := g.Resolve(t.Context(), wantState(t, g, onceward.StateInDoubt), onceward.DidNotHappen()); err != nil {
			t.Fatal(err)
		}
		owner.Complete([]byte("1"))
		wantReplay(t, g, 1)
	})
}

func TestTakeoverLosesToALateCompletion(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		owner, link := lapsed(t, store), &faultyLink{Store: store}
		link.onNextSwap(func(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
			defer owner.Complete([]byte("1")) // just after the lapsed claim is read
			return store.Swap(ctx, old, rec)
		})
		wantReplay(t, newGuard(t, link), 1, rerun)
	})
}

func TestOldOwnerLeavesItsSuccessorAlone(t *testing.T) {
	for name, end := range map[string]func(*onceward.Call){
		"complete": func(c *onceward.Call) { c.Complete([]byte("1")) },
		"release":  (*onceward.Call).Release,
		"doubt":    func(c *onceward.Call) { c.Doubt("test") },
		"renew":    func(*onceward.Call) { time.Sleep(5 * time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, store onceward.Store) {
				old, g := lapsed(t, store), newGuard(t, store)
				begin(t, g, rerun)
				before := wantState(t, g, onceward.StateRunning)
				end(old)
				if after := wantState(t, g, onceward.StateRunning); after.Version != before.Version {
					t.Error("the successor's record was rewritten")
				}
			})
		})
	}
}

func TestLostRenewalReplyKeepsTheClaim(t *testing.T) {
	for _, work := range []time.Duration{10*time.Second + time.Millisecond, time.Hour} {
		bubble(t, func(t *testing.T, store onceward.Store) {
			link := &faultyLink{Store: store}
			owner := begin(t, newGuard(t, link))
			link.loseNextReply()
			time.Sleep(work)
			if err := owner.Context().Err(); err != nil {
				t.Fatal(err)
			}
			owner.Complete([]byte("1"))
			wantReplay(t, newGuard(t, store), 1, onceward.Wait(0))
		})
	}
}

func TestResentClaimIsOwned(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		link := &faultyLink{Store: store}
		link.onNextSwap(func(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
			_, _ = store.Swap(ctx, old, rec)
			return store.Swap(ctx, old, rec)
		})
		wantRun(t, newGuard(t, link), 1)
	})
}

func TestClaimOfUnknownFateIsNoDoubt(t *testing.T) {
	for _, lands := range []string{"at once", "after its release"} {
		t.Run(lands, func(t *testing.T) {
			bubble(t, func(t *testing.T, store onceward.Store) {
				link := &faultyLink{Store: store}
				link.onNextSwap(func(_ context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
					land := func() { _, _ = store.Swap(t.Context(), old, rec) }
					if lands == "at once" {
						land()
					}
					time.AfterFunc(time.Minute, land)
					return onceward.Record{}, errCut
				})
				wantRefusal(t, newGuard(t, link), onceward.ErrUnavailable)
				time.Sleep(time.Hour)
				wantRun(t, newGuard(t, store), 1)
			})
		})
	}
}

func TestWorkNeverStartsOnALapsedClaim(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		link := &faultyLink{Store: store}
		link.onNextSwap(func(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
			stored, err := store.Swap(ctx, old, rec)
			time.Sleep(2 * time.Second) // the reply is slow, and another process takes over
			wantRun(t, newGuard(t, store), 2, rerun)
			return stored, err
		})
		wantReplay(t, newGuard(t, link, onceward.Lease(time.Second)), 2)
	})
}

func TestHungStoreTimesOut(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		link := &faultyLink{Store: store}
		link.onNextSwap(func(ctx context.Context, _ uint64, _ onceward.Record) (onceward.Record, error) {
			<-ctx.Done()
			return onceward.Record{}, ctx.Err()
		})
		start := time.Now()
		wantRefusal(t, newGuard(t, link), onceward.ErrUnavailable)
		if took := time.Since(start); took != 5*time.Second {
			t.Errorf("refused after %v", took)
		}
	})
}

func TestSuccessIsRecordedOnceTheStoreIsBack(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		var log bytes.Buffer
		link := &faultyLink{Store: store}
		g := newGuard(t, link, onceward.FailOpen(), onceward.Logger(slog.New(slog.NewTextHandler(&log, nil))))
		got, err := onceward.Do(t.Context(), g, "op", "k", func(context.Context) (int, error) { link.down.Store(true); return 7, nil })
		if got != 7 || err != nil {
			t.Fatalf("got %d, %v", got, err)
		}
		wantRefusal(t, g, onceward.ErrUnavailable) // even FailOpen does not repeat what it knows has run
		time.AfterFunc(time.Hour, func() { link.down.Store(false) })
		if err := g.Shutdown(t.Context()); err != nil {
			t.Fatal(err)
		}
		wantReplay(t, newGuard(t, store), 7)
		if !strings.Contains(log.String(), "record-delayed") || !strings.Contains(log.String(), "recorded") {
			t.Errorf("log: %s", &log)
		}
	})
}

func TestShutdownGivesUpWithItsContext(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		link := &faultyLink{Store: store}
		g := newGuard(t, link)
		owner := begin(t, g)
		link.down.Store(true)
		owner.Complete(nil)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := g.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "1 ended") {
			t.Errorf("got %v", err)
		}
		wantState(t, newGuard(t, store), onceward.StateInDoubt)
	})
}

func TestLongOutageStopsClaimsAndThenRecovers(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		link := &faultyLink{Store: store}
		link.down.Store(true)
		g := newGuard(t, link)
		for i := range 10_000 {
			_, _ = g.Begin(t.Context(), "flood", strconv.Itoa(i))
		}
		synctest.Wait()
		link.swaps.Store(0)
		wantRefusal(t, g, onceward.ErrUnavailable)
		if sent := link.swaps.Load(); sent != 0 {
			t.Errorf("%d claims were sent that could not have been released", sent)
		}
		link.down.Store(false)
		time.Sleep(2 * time.Second)
		wantRun(t, g, 1)
	})
}

func TestFullStoreRefusesNewKeysAndStillReplays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGuard(t, memstore.New(memstore.MaxKeys(1)))
		wantRun(t, g, 1)
		if _, err := g.Begin(t.Context(), "op", "other"); !errors.Is(err, onceward.ErrUnavailable) {
			t.Errorf("got %v", err)
		}
		wantReplay(t, g, 1)
	})
}

func TestFailOpen(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		link := &faultyLink{Store: store}
		g := newGuard(t, link, onceward.FailOpen())
		link.down.Store(true)
		wantRun(t, g, 1)
		wantRun(t, g, 2)

		link.down.Store(false)
		begin(t, newGuard(t, store))
		time.AfterFunc(time.Second, func() { link.down.Store(true) })
		wantRefusal(t, g, onceward.ErrUnavailable) // it has seen the key running
	})
}

func TestDamagedRecordIsNeverAbsent(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store, onceward.FailOpen(), rerun)
		wantRun(t, g, 1)
		rec, _ := store.Get(t.Context(), "op", "k")
		whole := rec.Data
		for i := range whole {
			flipped := slices.Clone(whole)
			flipped[i] ^= 2
			for _, rec.Data = range [][]byte{flipped, whole[:i]} {
				rec.Version++
				_, _ = store.Swap(t.Context(), rec.Version-1, rec)
				wantRefusal(t, g, onceward.ErrDamaged)
			}
		}
		e, err := g.Get(t.Context(), "op", "k")
		if !errors.Is(err, onceward.ErrDamaged) || g.Forget(t.Context(), e) != nil {
			t.Fatalf("got %+v, %v", e, err)
		}
		wantRun(t, g, 2)
	})
}

func TestEachCallEndsWithOneEvent(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		var ends []onceward.Kind
		g := newGuard(t, store, onceward.Observe(func(_ context.Context, e onceward.Event) {
			if e.Kind.EndsCall() {
				ends = append(ends, e.Kind)
			}
		}))
		_, _, _ = call(t.Context(), g, 0, errBoom)
		leaveInDoubt(t, g)
		wantRefusal(t, g, onceward.ErrInDoubt)
		wantRun(t, g, 1, rerun)
		wantReplay(t, g, 1)
		if want := []onceward.Kind{"released", "in-doubt", "refused", "ran", "replayed"}; !slices.Equal(ends, want) {
			t.Errorf("events %v, want %v", ends, want)
		}
	})
}

// writesRefused is a store that is locked or full, and can still be read.
type writesRefused struct {
	onceward.Store
	on atomic.Bool
}

func (s *writesRefused) Swap(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
	if s.on.Load() {
		return onceward.Record{}, onceward.NotDone(errCut)
	}
	return s.Store.Swap(ctx, old, rec)
}

func TestReplayNeedsNoWrite(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		locked := &writesRefused{Store: store}
		g := newGuard(t, locked, onceward.FailOpen())
		wantRun(t, g, 1)
		locked.on.Store(true)
		wantReplay(t, g, 1)
	})
}

func TestWaiterKnowsWhatItsOwnProcessHolds(t *testing.T) {
	for _, work := range []time.Duration{time.Second, time.Minute} { // it ends before and after the lease lapses
		bubble(t, func(t *testing.T, store onceward.Store) {
			locked := &writesRefused{Store: store}
			g := newGuard(t, locked)
			owner := begin(t, g)
			time.AfterFunc(time.Millisecond, func() { locked.on.Store(true) })
			time.AfterFunc(work, func() { owner.Complete([]byte("1")) })
			if _, ran, err := call(t.Context(), g, 2, nil); ran || !errors.Is(err, onceward.ErrUnavailable) {
				t.Errorf("ran %v, error %v; want ErrUnavailable, and no false doubt", ran, err)
			}
			locked.on.Store(false)
			wantReplay(t, g, 1, rerun)
		})
	}
}

func TestWorkNeverStartsUnderAnEndedContext(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		link := &faultyLink{Store: store}
		g := newGuard(t, link)
		ctx, cancel := context.WithCancel(t.Context())
		link.onNextSwap(func(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
			defer cancel()
			return store.Swap(ctx, old, rec)
		})
		if _, ran, err := call(ctx, g, 0, context.Canceled); ran || !errors.Is(err, context.Canceled) {
			t.Errorf("ran %v, error %v", ran, err)
		}
		wantRun(t, g, 1)
	})
}

func TestPanickingObserverStrandsNothing(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		g := newGuard(t, store, onceward.Observe(func(context.Context, onceward.Event) { panic("oops") }))
		leaveInDoubt(t, g)
		wantRun(t, g, 1, rerun)
	})
}
