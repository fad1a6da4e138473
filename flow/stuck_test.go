package flow_test

import (
	"context"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
)

func TestAnUndoThatSucceedsOnARetryIsNoLongerStuck(t *testing.T) {
	r := newRig(t)
	r.fail("c", onceward.Permanent(errDeclined))
	r.fail("-B", onceward.Permanent(errDeclined))
	lastUndo := make(chan struct{})
	f := r.open(func(ctx context.Context, in string) (string, error) {
		_, _ = r.step(ctx, "a", flow.Undo(func(context.Context, string) error {
			defer func() { <-lastUndo }()
			return r.act("-A")
		}))
		return r.steps("b", "c")(ctx, in)
	})
	defer close(lastUndo)
	r.wantError(f, flow.ErrPending, "failed for good")
	if e := r.get(f); e.Stuck == nil || e.Stuck.Version != e.Steps[1].Undo.Version {
		t.Fatalf("the flow is stuck at %+v, want the undo of b", e.Stuck)
	}

	r.must(f.Retry(t.Context(), "order"))
	r.eventually("the last undo is under way", func() bool { return len(r.got()) == 4 })
	e := r.get(f)
	if e.Stuck != nil {
		t.Errorf("the flow is stuck at %+v", e.Stuck)
	}
	r.wantIs(f.Resolve(t.Context(), e.Steps[1].Undo, onceward.DidNotHappen()), nil, "not what has parked")
}
