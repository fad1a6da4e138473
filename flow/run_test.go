package flow_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/store/sqlstore"
)

func TestAFlowRunsOnceAndIsReplayed(t *testing.T) {
	r := newRig(t)
	f := r.open(r.steps("a", "b"))
	r.wantResult(f, "=AB")
	r.wantResult(f, "=AB")
	r.must(f.Start(t.Context(), "order", "="))
	_, err := f.Run(t.Context(), "order", "another")
	r.wantIs(err, onceward.ErrMismatch, "order")
	r.wantIs(f.Start(t.Context(), "order", "another"), onceward.ErrMismatch, "order")
	r.must(f.Drain(t.Context()))
	r.wantEffects("a", "b")
	if e := r.get(f); e.State != flow.StateDone || string(e.Result) != `"=AB"` || len(e.Steps) != 2 || string(e.Steps[1].Record.Result) != `"B"` {
		t.Fatalf("Get gave %+v", e)
	}
}

func TestCallersOnTwoReplicasShareOneRun(t *testing.T) {
	r := newRig(t)
	flows := []*flow.Flow[string, string]{r.open(r.steps("a"))}
	r.guard = r.replica()
	flows = append(flows, r.open(r.steps("a")))
	const keys = 20
	var callers sync.WaitGroup
	var won [keys][2]atomic.Int32
	for i := range 8 * keys {
		callers.Go(func() {
			key, side := i/8, i%8/4
			got, err := flows[i%2].Run(t.Context(), fmt.Sprint(key), fmt.Sprint(side))
			if err == nil && got == fmt.Sprint(side, "A") {
				won[key][side].Add(1)
			} else if !errors.Is(err, onceward.ErrMismatch) {
				t.Errorf("input %d got %q and %v", side, got, err)
			}
		})
	}
	callers.Wait()
	for key := range won {
		if a, b := won[key][0].Load(), won[key][1].Load(); a+b != 4 || a*b != 0 {
			t.Errorf("key %d served %d callers with one input, and %d with the other", key, a, b)
		}
	}
	r.must(flows[0].Drain(t.Context()))
	if n := len(r.got()); n != keys {
		t.Fatalf("%d keys had %d effects", keys, n)
	}
}

func TestAPlainErrorEndsTheAttemptWhateverTheFunctionDoes(t *testing.T) {
	r := newRig(t)
	r.fail("b", errDown, errDown)
	f := r.open(func(ctx context.Context, _ string) (string, error) {
		_, _ = r.step(ctx, "a")
		b, err := r.step(ctx, "b")
		_, _ = r.step(ctx, "c")
		return b, onceward.Permanent(err)
	})
	r.wantResult(f, "B")
	r.wantEffects("a", "b", "c")
}

func TestAPermanentErrorOfAStepIsReplayedToTheFunction(t *testing.T) {
	r := newRig(t)
	r.fail("card", onceward.Permanent(errDeclined))
	r.fail("invoice", errDown)
	f := r.open(func(ctx context.Context, _ string) (string, error) {
		if _, err := r.step(ctx, "card"); !errors.Is(err, errDeclined) {
			return "the error was not replayed", nil
		}
		return r.step(ctx, "invoice")
	})
	r.wantResult(f, "INVOICE")
	r.wantEffects("invoice")
}

func TestAFlowOutlivesItsCaller(t *testing.T) {
	r := newRig(t)
	ctx, leave := context.WithCancel(t.Context())
	proceed := make(chan struct{})
	f := r.open(func(ctx context.Context, in string) (string, error) {
		leave()
		<-proceed
		return r.steps("a")(ctx, in)
	})
	_, err := f.Run(ctx, "order", "=")
	r.wantIs(err, flow.ErrPending, "background")
	if !errors.Is(err, context.Canceled) || errors.Is(err, onceward.ErrInDoubt) {
		t.Fatalf("the error is %v", err)
	}
	_, err = f.Run(t.Context(), "order", "another")
	r.wantIs(err, onceward.ErrMismatch, "")
	_, err = f.Result(t.Context(), "order")
	r.wantIs(err, flow.ErrPending, "")
	close(proceed)
	r.await(f, flow.StateDone)
	if got, err := f.Result(t.Context(), "order"); got != "=A" || err != nil {
		t.Fatalf("Result gave %q and %v", got, err)
	}
	_, err = f.Result(t.Context(), "other")
	r.wantIs(err, flow.ErrNotFound, "other")
}

func TestRunNeedsNoWorker(t *testing.T) {
	r := newRig(t)
	const flows = 5
	var arrived, callers sync.WaitGroup
	arrived.Add(flows)
	f := r.open(func(context.Context, string) (string, error) {
		arrived.Done()
		arrived.Wait()
		return "", nil
	}, flow.Workers(1))
	for i := range flows {
		callers.Go(func() {
			if _, err := f.Run(t.Context(), fmt.Sprint(i), ""); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
}

func TestStartJoinsTheRunningCallsTransaction(t *testing.T) {
	r := newRig(t)
	f := r.open(r.steps("a"))
	inTx := func(key string, work func(context.Context) error) error {
		_, err := sqlstore.DoTx(t.Context(), r.guard, "accept", key, func(ctx context.Context, _ *sql.Tx) (int, error) { return 0, work(ctx) })
		return err
	}
	r.wantIs(inTx("1", func(ctx context.Context) error { return errors.Join(f.Start(ctx, "order", "lost"), errDown) }), errDown, "")
	r.await(f, flow.StateAbsent)
	r.wantIs(inTx("2", func(ctx context.Context) error {
		return errors.Join(f.Start(ctx, "order", "one"), f.Start(ctx, "order", "two"))
	}), onceward.ErrMismatch, "")
	r.wantIs(inTx("3", func(ctx context.Context) error { _, err := f.Run(ctx, "order", "="); return err }), nil, "use Start")
	r.must(inTx("4", func(ctx context.Context) error { return f.Start(ctx, "order", "=") }))
	r.await(f, flow.StateDone)
	r.wantResult(f, "=A")
	r.wantEffects("a")
}

func TestAStepInATransactionWritesOnce(t *testing.T) {
	r := newRig(t)
	_, err := r.store.DB().ExecContext(t.Context(), `CREATE TABLE rows (n integer)`)
	r.must(err)
	r.fail("written", errTimeout, errDown)
	f := r.open(func(ctx context.Context, _ string) (string, error) {
		return flow.Step(ctx, "write", func(ctx context.Context) (string, error) {
			_, err := sqlstore.TxFrom(ctx).ExecContext(ctx, `INSERT INTO rows VALUES (1)`)
			return "ok", errors.Join(err, onceward.InDoubt(r.act("written")))
		}, flow.InTx())
	})
	r.wantResult(f, "ok")
	var rows int
	r.must(r.store.DB().QueryRowContext(t.Context(), `SELECT count(*) FROM rows`).Scan(&rows))
	if rows != 1 {
		t.Fatalf("there are %d rows", rows)
	}
}

func TestProviderKeysAreStableAndDistinct(t *testing.T) {
	r := newRig(t)
	r.fail("b", errDown, onceward.Permanent(errDeclined))
	var keys []string
	keep := func(ctx context.Context, _ string) error {
		keys = append(keys, onceward.CallFrom(ctx).ProviderKey())
		return nil
	}
	f := r.open(func(ctx context.Context, _ string) (string, error) {
		_, _ = flow.Step(ctx, "a", func(ctx context.Context) (string, error) { return "", keep(ctx, "") }, flow.Undo(keep))
		return flow.Step(ctx, "b", func(ctx context.Context) (string, error) { return "", errors.Join(keep(ctx, ""), r.act("b")) })
	})
	r.wantError(f, errDeclined, "")
	if len(keys) != 4 || keys[1] != keys[2] || keys[0] == keys[1] || keys[0] == keys[3] {
		t.Fatalf("a, b, b again and the undo of a had the keys %q", keys)
	}
}

func TestTheTTLCountsFromTheEnd(t *testing.T) {
	const ttl = 150 * time.Millisecond
	r := newRig(t, onceward.TTL(time.Millisecond), onceward.ExpireDoubt(time.Millisecond), onceward.OnDoubt(onceward.Rerun))
	r.fail("b", errTimeout)
	f := r.open(r.steps("a", "b"), flow.TTL(ttl))
	r.wantError(f, onceward.ErrInDoubt, "parked")
	time.Sleep(2 * ttl)
	r.must(f.Resolve(t.Context(), r.get(f).Steps[1].Record, onceward.Happened("b!")))
	r.eventually("every record has expired", func() bool { return len(r.records()) == 0 })
	r.wantEffects("a", "b")
	r.wantResult(f, "=AB")
	r.wantEffects("a", "b", "a", "b")
}

func TestShutdownLetsTheStepFinishAndStartsNoOther(t *testing.T) {
	r := newRig(t)
	began, proceed := make(chan struct{}), make(chan struct{})
	fn := func(ctx context.Context, _ string) (string, error) {
		_, _ = flow.Step(ctx, "slow", func(ctx context.Context) (int, error) {
			close(began)
			<-proceed
			return 0, errors.Join(ctx.Err(), r.act("slow"))
		})
		return r.step(ctx, "b")
	}
	f := r.open(fn, flow.Backoff(time.Hour, time.Hour))
	waited := make(chan error)
	go func() { _, err := r.run(f); waited <- err }()
	<-began
	go func() {
		r.eventually("it is closing", func() bool { return errors.Is(f.Start(t.Context(), "order", "="), flow.ErrClosed) })
		close(proceed)
	}()
	r.must(f.Shutdown(t.Context()))
	r.wantIs(<-waited, flow.ErrPending, "closed")
	r.wantEffects("slow")
	r.await(r.open(fn), flow.StateDone)
	r.wantEffects("slow", "b")
}

func TestAnAddedFieldIsTheSameInput(t *testing.T) {
	type before struct{ ID int }
	type after struct {
		Coupon string
		ID     int
	}
	r := newRig(t)
	old := openAs(r, func(context.Context, before) (string, error) { return "old", nil })
	_, err := old.Run(t.Context(), "order", before{7})
	r.must(errors.Join(err, old.Close()))
	f := openAs(r, func(context.Context, after) (string, error) { return "new", nil })
	if got, err := f.Run(t.Context(), "order", after{ID: 7}); got != "old" || err != nil {
		t.Fatalf("Run gave %q and %v", got, err)
	}
}

func TestACallerThatMissesTheOutcomeDoesNotRunTheFlowAgain(t *testing.T) {
	r := newRig(t)
	waiting := r.open(nil, flow.Paused())
	waited := make(chan error)
	go func() { _, err := r.run(waiting); waited <- err }()
	r.await(waiting, flow.StatePending)
	time.Sleep(time.Second) // until it has seen the flow, and its polls have slowed
	r.open(r.steps("a"), flow.TTL(time.Millisecond))
	if err := <-waited; err != nil {
		r.wantIs(err, onceward.ErrResultNotKept, "TTL")
	}
	r.wantEffects("a")
}

func TestAnErrorThatWasNotStoredIsNotTheStepsOutcome(t *testing.T) {
	r := newRig(t)
	r.fail("a", onceward.Permanent(errTimeout))
	r.wantResult(r.open(func(ctx context.Context, _ string) (string, error) {
		if result, err := r.step(ctx, "a", flow.InTx()); err == nil {
			return result, nil
		}
		return r.step(ctx, "fallback")
	}), "A")
}
