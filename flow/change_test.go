package flow_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
)

// inFlight leaves a flow that has finished the steps a and b.
func (r *rig) inFlight() {
	f := r.open(func(ctx context.Context, in string) (string, error) {
		_, _ = r.steps("a", "b")(ctx, in)
		return "", errDown
	})
	r.must(f.Start(r.Context(), "order", "="))
	r.eventually("both steps have run", func() bool { return len(r.got()) == 2 })
	r.must(f.Close())
}

func TestChangedCodeRepeatsNoEffect(t *testing.T) {
	for name, c := range map[string]struct {
		steps  []string
		missed string
	}{
		"renamed":      {[]string{"a", "b2", "c"}, "b"},
		"removed":      {[]string{"b", "c"}, "a"},
		"removed last": {[]string{"a"}, "b"},
		"inserted":     {[]string{"a", "x", "b", "c"}, "b"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.inFlight()
			changed := r.open(r.steps(c.steps...))
			r.wantError(changed, flow.ErrPending, `without replaying the recorded step "`+c.missed+`"`)
			r.wantEffects("a", "b")
			r.must(changed.Close())

			restored := r.open(r.steps("a", "b", "c"))
			r.await(restored, flow.StateDone)
			r.wantEffects("a", "b", "c")
		})
	}
}

func TestSafeChangesNeedNothing(t *testing.T) {
	for result, steps := range map[string][]string{"=ABCD": {"a", "b", "c", "d"}, "=BAC": {"b", "a", "c"}} {
		t.Run(result, func(t *testing.T) {
			r := newRig(t)
			r.inFlight()
			r.wantResult(r.open(r.steps(steps...)), result)
			r.wantEffects(slices.Sorted(slices.Values(steps))...)
		})
	}
}

func TestChangedCodeCannotAbortPastAStepThatItDoesNotKnow(t *testing.T) {
	r := newRig(t)
	r.inFlight()
	f := r.open(func(ctx context.Context, _ string) (string, error) {
		_, _ = r.step(ctx, "a")
		return "", onceward.Permanent(errDeclined)
	})
	r.wantError(f, flow.ErrPending, `"b"`)
	r.must(f.Abort(t.Context(), "order"))
	r.wantError(f, flow.ErrPending, `"b"`)
	r.wantEffects("a", "b")
}

func TestAChangedTypeParksTheFlow(t *testing.T) {
	r := newRig(t)
	r.inFlight()
	input := openAs(r, func(context.Context, int) (string, error) { return "", nil })
	r.eventually("it is parked", func() bool { return r.get(r.open(nil, flow.Paused())).State == flow.StateParked })
	r.must(input.Close())

	f := r.open(func(ctx context.Context, _ string) (string, error) {
		_, _ = flow.Step(ctx, "a", func(context.Context) (int, error) { return 1, r.act("again") })
		return r.step(ctx, "b")
	})
	r.wantError(f, flow.ErrPending, "cannot be replayed")
	r.wantIs(f.Resolve(t.Context(), r.get(f).Steps[0].Record, onceward.DidNotHappen()), nil, "has run")
	r.must(f.Resolve(t.Context(), r.get(f).Steps[0].Record, onceward.Happened(1)))
	r.wantResult(f, "B")
	r.wantEffects("a", "b")
}

func TestARenamedFieldParksTheFlow(t *testing.T) {
	type before struct{ Cents int }
	type after struct{ Amount int }
	r := newRig(t)
	old := openAs(r, func(ctx context.Context, in before) (int, error) {
		_, _ = flow.Step(ctx, "a", func(context.Context) (before, error) { return in, r.act("a") })
		return 0, errDown
	})
	r.must(old.Start(t.Context(), "order", before{5}))
	r.eventually("its step has run", func() bool { return len(r.got()) == 1 })
	r.must(old.Close())

	result := openAs(r, func(ctx context.Context, _ before) (after, error) {
		return flow.Step(ctx, "a", func(context.Context) (after, error) { return after{}, r.act("again") })
	})
	_, err := result.Run(t.Context(), "order", before{5})
	r.wantIs(err, flow.ErrPending, `unknown field "Cents"`)
	r.must(result.Close())

	input := openAs(r, func(context.Context, after) (int, error) { return 0, errDown })
	r.eventually("it is parked for its input", func() bool {
		e, err := input.Get(t.Context(), "order")
		return err == nil && strings.Contains(e.Reason, "its input no longer decodes")
	})
}
