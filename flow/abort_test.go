package flow_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
)

func TestAnAbortedFlowIsUndoneInReverse(t *testing.T) {
	r := newRig(t)
	r.fail("c", onceward.PermanentCode("declined", errDeclined))
	r.fail("-A", errDown)
	f := r.open(r.steps("a", "b", "c", "d"))
	for range 2 {
		_, err := r.run(f)
		if permanent, ok := errors.AsType[*onceward.PermanentError](err); !ok || permanent.Code != "declined" || !errors.Is(err, errDeclined) {
			t.Fatalf("the error is %v", err)
		}
	}
	r.wantEffects("a", "b", "-B", "-A")
	if e := r.get(f); e.State != flow.StateUndone || len(e.Steps) != 3 || e.Steps[0].Undo.State != onceward.StateDone {
		t.Fatalf("Get gave %+v", e)
	}
}

func TestAnAbortStandsWhenTheFunctionChangesItsMind(t *testing.T) {
	r := newRig(t)
	r.fail("-A", errDown)
	var attempts atomic.Int32
	f := r.open(func(ctx context.Context, in string) (string, error) {
		if _, err := r.steps("a", "b")(ctx, in); err != nil || attempts.Add(1) == 1 {
			return "", onceward.Permanent(errDeclined)
		}
		_, _ = r.step(ctx, "ship")
		return "shipped", nil
	})
	r.wantError(f, errDeclined, "")
	r.wantEffects("a", "b", "-B", "-A")
}

func TestNothingIsUndonePastAStepInDoubt(t *testing.T) {
	for name, c := range map[string]struct {
		verdict onceward.Verdict
		effects []string
	}{
		"happened":       {onceward.Happened("found"), []string{"a", "b", "-found", "-A"}},
		"did not happen": {onceward.DidNotHappen(), []string{"a", "b", "-A"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.fail("b", errTimeout)
			f := r.open(r.steps("a", "b", "c"))
			r.wantError(f, onceward.ErrInDoubt, "")
			r.must(f.Abort(t.Context(), "order"))
			r.wantError(f, onceward.ErrInDoubt, "")
			r.wantEffects("a", "b")
			r.must(f.Resolve(t.Context(), r.get(f).Steps[1].Record, c.verdict))
			r.wantError(f, flow.ErrAborted, "")
			r.wantEffects(c.effects...)
			r.wantIs(f.Abort(t.Context(), "order"), nil, "has ended")
		})
	}
}

func TestAnAbortedStepThatDidNotHappenDoesNotRun(t *testing.T) {
	r := newRig(t)
	r.fail("b", errTimeout)
	var knows atomic.Bool
	ask := onceward.Reconcile(func(context.Context, onceward.Entry) (v onceward.Verdict, _ error) {
		if knows.Load() {
			v = onceward.DidNotHappen()
		}
		return v, nil
	})
	f := r.open(func(ctx context.Context, _ string) (string, error) {
		_, _ = r.step(ctx, "a")
		return r.step(ctx, "b", flow.OnDoubt(ask))
	})
	r.wantError(f, onceward.ErrInDoubt, "")
	r.must(f.Abort(t.Context(), "order"))
	knows.Store(true)
	r.await(f, flow.StateUndone)
	r.wantEffects("a", "b", "-A")
}

func TestAnUndoInDoubtHoldsUpTheEarlierOnes(t *testing.T) {
	r := newRig(t)
	r.fail("c", onceward.Permanent(errDeclined))
	r.fail("-B", errTimeout)
	f := r.open(r.steps("a", "b", "c"))
	r.wantError(f, onceward.ErrInDoubt, `the undo of step "b"`)
	r.wantEffects("a", "b", "-B")
	r.must(f.Resolve(t.Context(), r.get(f).Steps[1].Undo, onceward.Happened(nil)))
	r.wantError(f, errDeclined, "")
	r.wantEffects("a", "b", "-B", "-A")
}

func TestAnUndoThatFailsForGoodParksTheFlow(t *testing.T) {
	for name, c := range map[string]struct {
		mend    func(*rig, *flow.Flow[string, string]) error
		want    error
		effects []string
	}{
		"retry": {func(r *rig, f *flow.Flow[string, string]) error { return f.Retry(r.Context(), "order") }, errDeclined, []string{"a", "b", "-B", "-A"}},
		"resolve": {func(r *rig, f *flow.Flow[string, string]) error {
			r.wantIs(f.Resolve(r.Context(), r.get(f).Steps[0].Record, onceward.DidNotHappen()), nil, "not what has parked")
			return f.Resolve(r.Context(), r.get(f).Steps[1].Undo, onceward.Happened(nil))
		}, errDeclined, []string{"a", "b", "-A"}},
		"discard": {func(r *rig, f *flow.Flow[string, string]) error { return f.Discard(r.Context(), "order") }, flow.ErrAborted, []string{"a", "b"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.fail("c", onceward.Permanent(errDeclined))
			r.fail("-B", onceward.Permanent(errors.New("too late for a refund")))
			f := r.open(r.steps("a", "b", "c"))
			_, err := r.run(f)
			r.wantIs(err, flow.ErrPending, "too late for a refund")
			if onceward.IsPermanent(err) {
				t.Fatal("a parked flow's error is permanent")
			}
			r.must(c.mend(r, f))
			r.wantError(f, c.want, "")
			r.must(f.Drain(t.Context()))
			r.wantEffects(c.effects...)
		})
	}
}

func TestNoStepStartsAfterAnOperatorsAbort(t *testing.T) {
	for name, after := range map[string][]string{"before a step": {"b"}, "before the end": nil} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			aborted := make(chan struct{})
			f := r.open(func(ctx context.Context, in string) (string, error) {
				_, _ = r.step(ctx, "a")
				<-aborted
				return r.steps(after...)(ctx, in)
			})
			r.must(f.Start(t.Context(), "order", "="))
			r.eventually("it has begun", func() bool { return len(r.got()) == 1 })
			r.wantIs(f.Discard(t.Context(), "order"), nil, "not parked")
			r.must(r.open(nil, flow.Paused()).Abort(t.Context(), "order"))
			close(aborted)
			r.wantError(f, flow.ErrAborted, "")
			r.wantEffects("a", "-A")
		})
	}
}

func TestAFlowWhoseCodePanicsCanBeAborted(t *testing.T) {
	r := newRig(t)
	f := r.open(func(ctx context.Context, _ string) (string, error) {
		_, _ = r.step(ctx, "a")
		panic("oops")
	})
	r.wantError(f, flow.ErrPending, "oops")
	r.must(f.Abort(t.Context(), "order"))
	r.await(f, flow.StateUndone)
	r.wantEffects("a", "-A")
}

func TestAFlowThatHasGoneOnCannotBeDiscarded(t *testing.T) {
	r := newRig(t)
	r.fail("a", errTimeout)
	var f *flow.Flow[string, string]
	f = r.open(func(ctx context.Context, _ string) (string, error) {
		_, _ = r.step(ctx, "a")
		return flow.Step(ctx, "b", func(ctx context.Context) (string, error) { return fmt.Sprint(f.Discard(ctx, "order")), nil })
	})
	r.wantError(f, onceward.ErrInDoubt, "")
	r.must(f.Resolve(t.Context(), r.get(f).Steps[0].Record, onceward.Happened("A")))
	if got, err := r.run(f); err != nil || !strings.Contains(got, "not parked") {
		t.Fatalf("Run gave %q and %v", got, err)
	}
}

func TestADiscardedFlowLeavesNoDoubt(t *testing.T) {
	r := newRig(t)
	r.fail("a", errTimeout)
	f := r.open(r.steps("a"))
	r.wantError(f, onceward.ErrInDoubt, "")
	r.must(errors.Join(f.Discard(t.Context(), "order"), f.Drain(t.Context())))
	if keys := r.inDoubt(); keys != nil {
		t.Fatalf("%q are in doubt", keys)
	}
	r.wantError(f, flow.ErrAborted, "")
	r.wantEffects("a")
}
