package flow_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
)

func TestAStepInDoubtParksTheFlowUntilItIsResolved(t *testing.T) {
	r := newRig(t)
	r.fail("b", errTimeout)
	f := r.open(r.steps("a", "b", "c"))
	r.wantError(f, flow.ErrPending, `step "b" is in doubt`)
	r.wantError(f, onceward.ErrInDoubt, `step "b" is in doubt`)
	listed := 0
	for e, err := range f.List(t.Context(), flow.StateParked) {
		r.must(err)
		listed++
		if e.Key != "order" || string(e.Input) != `"="` || len(e.Steps) != 2 || e.Steps[1].Name != "b" {
			t.Fatalf("List gave %+v", e)
		}
		r.must(r.guard.Resolve(t.Context(), e.Steps[1].Record, onceward.Happened("b!"))) // which does not tell the flow
	}
	if listed != 1 {
		t.Fatalf("%d flows were listed", listed)
	}
	r.await(f, flow.StateDone)
	r.wantResult(f, "=Ab!C")
	r.wantEffects("a", "b", "c")
}

func TestARetryResumesAFlowWithNoWaitForItsBackoff(t *testing.T) {
	r := newRig(t)
	r.fail("a", errTimeout)
	f := r.open(r.steps("a"), flow.Backoff(time.Hour, time.Hour))
	r.wantError(f, onceward.ErrInDoubt, "")
	r.must(r.guard.Resolve(t.Context(), r.get(f).Steps[0].Record, onceward.DidNotHappen()))
	r.wantResult(f, "=A")
}

func TestPoliciesSettleDoubt(t *testing.T) {
	verdict := func(v onceward.Verdict) onceward.Policy {
		return onceward.Reconcile(func(context.Context, onceward.Entry) (onceward.Verdict, error) { return v, nil })
	}
	for name, c := range map[string]struct {
		policy  onceward.Policy
		result  string
		effects []string
	}{
		"rerun":          {onceward.Rerun, "A", []string{"a", "a"}},
		"happened":       {verdict(onceward.Happened("found")), "found", []string{"a"}},
		"did not happen": {verdict(onceward.DidNotHappen()), "A", []string{"a", "a"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.fail("a", errTimeout)
			r.wantResult(r.open(func(ctx context.Context, _ string) (string, error) { return r.step(ctx, "a", flow.OnDoubt(c.policy)) }), c.result)
			r.wantEffects(c.effects...)
		})
	}
}

func TestAReconcileFunctionIsAskedUntilItKnows(t *testing.T) {
	r := newRig(t)
	r.fail("a", errTimeout)
	var knows atomic.Bool
	ask := onceward.Reconcile(func(context.Context, onceward.Entry) (v onceward.Verdict, _ error) {
		if knows.Load() {
			v = onceward.Happened("found")
		}
		return v, nil
	})
	f := r.open(func(ctx context.Context, _ string) (string, error) { return r.step(ctx, "a", flow.OnDoubt(ask)) })
	r.wantError(f, onceward.ErrInDoubt, "cannot tell yet")
	knows.Store(true)
	r.await(f, flow.StateDone)
	r.wantEffects("a")
}

func TestAStepThatPanicsIsInDoubtEvenIfTheFunctionRecovers(t *testing.T) {
	r := newRig(t)
	f := r.open(func(ctx context.Context, _ string) (string, error) {
		func() {
			defer func() { _ = recover() }()
			_, _ = flow.Step(ctx, "a", func(context.Context) (int, error) { panic(r.act("a") == nil) })
		}()
		return r.step(ctx, "b")
	})
	r.wantError(f, onceward.ErrInDoubt, "panicked")
	r.wantError(f, onceward.ErrInDoubt, "")
	r.wantEffects("a")
}

func TestAStepHasADeadline(t *testing.T) {
	r := newRig(t)
	f := r.open(func(ctx context.Context, _ string) (string, error) {
		return flow.Step(ctx, "a", func(ctx context.Context) (string, error) { <-ctx.Done(); return "", ctx.Err() })
	}, flow.Timeout(200*time.Millisecond))
	r.wantError(f, onceward.ErrInDoubt, "deadline")
}

func TestAFlowThatCannotBeReadIsListedWithTheRest(t *testing.T) {
	r := newRig(t, onceward.Encrypt(make([]byte, 32)))
	r.fail("a", errTimeout)
	f := r.open(r.steps("a"))
	r.wantError(f, onceward.ErrInDoubt, "")
	r.must(f.Close())

	r.guard = r.replica()
	keyless := r.open(nil, flow.Paused())
	r.must(keyless.Start(t.Context(), "later", "="))
	var states []flow.State
	for e, err := range keyless.List(t.Context()) {
		r.must(err)
		states = append(states, e.State)
	}
	if !slices.Equal(states, []flow.State{flow.StateParked, flow.StatePending}) {
		t.Fatalf("the flows are %q", states)
	}
}
