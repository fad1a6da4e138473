package flow_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/outbox"
	"github.com/onceward/onceward/store/memstore"
)

func TestMisuseParksTheFlowBeforeItsEffect(t *testing.T) {
	bad := func(r *rig) func(context.Context) (string, error) {
		return func(context.Context) (string, error) { return "", r.act("bad") }
	}
	for text, misuse := range map[string]func(context.Context, *rig) error{
		"used twice": func(ctx context.Context, r *rig) error { _, err := flow.Step(ctx, "a", bad(r)); return err },
		"0 bytes":    func(ctx context.Context, r *rig) error { _, err := flow.Step(ctx, "", bad(r)); return err },
		"is nil":     func(ctx context.Context, _ *rig) error { _, err := flow.Step[int](ctx, "b", nil); return err },
		"its undo takes a int": func(ctx context.Context, r *rig) error {
			_, err := flow.Step(ctx, "b", bad(r), flow.Undo(func(context.Context, int) error { return nil }))
			return err
		},
		"JSON cannot hold": func(ctx context.Context, r *rig) error {
			_, err := flow.Step(ctx, "b", func(context.Context) (chan int, error) { return nil, r.act("bad") })
			return err
		},
		"one after another": func(ctx context.Context, r *rig) error {
			_, err := flow.Step(ctx, "b", func(context.Context) (_ int, err error) {
				var other sync.WaitGroup
				other.Go(func() { _, err = flow.Step(ctx, "c", bad(r)) })
				other.Wait()
				return 0, err
			})
			return err
		},
		"panic: oops": func(context.Context, *rig) error { panic("oops") },
	} {
		t.Run(text, func(t *testing.T) {
			r := newRig(t)
			f := r.open(func(ctx context.Context, _ string) (string, error) {
				_, _ = r.step(ctx, "a")
				r.wantIs(misuse(ctx, r), nil, text)
				return r.step(ctx, "later")
			}, flow.Backoff(time.Hour, time.Hour)) // a second attempt would find the step around a misuse in doubt
			r.wantError(f, flow.ErrPending, text)
			r.wantEffects("a")
		})
	}
}

func TestAStepOutsideAFlowIsRefused(t *testing.T) {
	r := newRig(t)
	_, err := r.step(t.Context(), "a")
	r.wantIs(err, nil, "outside a flow")

	var leaked context.Context
	r.wantResult(r.open(func(ctx context.Context, in string) (string, error) {
		leaked = context.WithoutCancel(ctx) //nolint:fatcontext // the mistake that is tested
		return in, nil
	}), "=")
	_, err = r.step(leaked, "a")
	r.wantIs(err, nil, "after the function had returned")
	r.wantEffects()
}

func TestAFlowHasAtMostAThousandSteps(t *testing.T) {
	if testing.Short() {
		t.Skip("it syncs two thousand times")
	}
	r := newRig(t)
	var names []string
	for i := range 1001 {
		names = append(names, fmt.Sprint(i))
	}
	r.wantError(r.open(r.steps(names...)), flow.ErrPending, "at most 1000 steps")
	r.wantEffects(names[:1000]...)
}

func TestValuesThatWouldNotComeBackWholeAreRefused(t *testing.T) {
	const large = int64(9007199254740993)
	r := newRig(t)
	f := openAs(r, func(ctx context.Context, in any) (any, error) {
		if in == "result" {
			return large, nil
		}
		return flow.Step(ctx, "a", func(context.Context) (any, error) { return large, r.act("a") })
	})
	for input, text := range map[any]string{
		large: "its input cannot be stored", strings.Repeat("x", 8<<20): "over the limit",
		"result": "its result cannot be stored", "step": `step "a" has run, and its result cannot be replayed`,
	} {
		_, err := f.Run(t.Context(), text, input)
		r.wantIs(err, nil, text)
	}
	for _, key := range []string{"", strings.Repeat("k", 961)} {
		r.wantIs(f.Start(t.Context(), key, ""), onceward.ErrInvalidKey, "1 to 960")
	}
	r.wantEffects("a")
}

func TestTheLongestKeyAndNamesFit(t *testing.T) {
	r := newRig(t, onceward.Encrypt(make([]byte, 32)))
	r.fail("b", onceward.Permanent(errDeclined))
	name := strings.Repeat("n", 200)
	f, err := flow.Open(t.Context(), r.guard, name, r.steps(name, "b"))
	r.must(err)
	_, err = f.Run(t.Context(), strings.Repeat("#\x00\xff", 320), "=")
	r.wantIs(errors.Join(err, f.Close()), errDeclined, "")
	r.wantEffects(name, "-"+strings.ToUpper(name))
}

func TestOpenRefusesWhatCannotWork(t *testing.T) {
	r := newRig(t)
	noSQL, err := onceward.New(memstore.New())
	r.must(err)
	_, err = flow.Open(t.Context(), noSQL, "checkout", r.steps())
	r.wantIs(err, outbox.ErrNoSQL, "")
	_, err = flow.Open(t.Context(), r.guard, "", r.steps())
	r.wantIs(err, onceward.ErrInvalidKey, "")
	_, err = flow.Open[int, int](t.Context(), r.guard, "checkout", nil)
	r.wantIs(err, nil, "nil")
	_, err = flow.Open(t.Context(), r.guard, "checkout", func(context.Context, struct{ secret int }) (int, error) { return 0, nil })
	r.wantIs(err, nil, "secret")
}

func TestAFlowsEventsAreOutOfTheOutboxsReach(t *testing.T) {
	r := newRig(t)
	r.must(r.open(nil, flow.Paused()).Start(t.Context(), "order", "="))
	_, err := outbox.Open[[]byte](t.Context(), r.guard, "flow:checkout", nil, outbox.Paused())
	r.wantIs(err, onceward.ErrInvalidKey, "package flow")
	boxes, err := outbox.Names(t.Context(), r.guard)
	r.must(err)
	flows, err := flow.Names(t.Context(), r.guard)
	if err != nil || len(boxes) != 0 || len(flows) != 1 || flows[0] != "checkout" {
		t.Fatalf("the outboxes are %q, and the flows %q: %v", boxes, flows, err)
	}
}

func TestAStepInsideAnotherRepeatsNoEffect(t *testing.T) {
	for _, inUndo := range []bool{false, true} {
		t.Run(fmt.Sprint("in an undo: ", inUndo), func(t *testing.T) {
			r := newRig(t)
			nested := func(ctx context.Context, _ int) error {
				_ = r.act("outer")
				_, err := r.step(ctx, "inner")
				return err
			}
			f := r.open(func(ctx context.Context, _ string) (string, error) {
				if inUndo {
					_, _ = flow.Step(ctx, "a", func(context.Context) (int, error) { return 0, nil }, flow.Undo(nested))
					return "", onceward.Permanent(errDeclined)
				}
				return flow.Step(ctx, "a", func(ctx context.Context) (string, error) { return "", nested(ctx, 0) })
			})
			r.wantError(f, flow.ErrPending, "one after another")
			r.wantError(f, onceward.ErrInDoubt, "")
			r.wantEffects("outer")
		})
	}
}

type total struct{ Cents int }

func (t total) MarshalJSON() ([]byte, error) {
	return fmt.Appendf(nil, `{"Cents":%d,"Euros":%d}`, t.Cents, t.Cents/100), nil
}

func TestAComputedFieldIsNoLoss(t *testing.T) {
	r := newRig(t)
	r.fail("b", errDown)
	f := openAs(r, func(ctx context.Context, in total) (total, error) {
		out, _ := flow.Step(ctx, "a", func(context.Context) (total, error) { return in, nil })
		_, err := r.step(ctx, "b")
		return out, err
	})
	if got, err := f.Run(t.Context(), "order", total{500}); got.Cents != 500 || err != nil {
		t.Fatalf("Run gave %v and %v", got, err)
	}
}
