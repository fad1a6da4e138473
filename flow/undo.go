package flow

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/onceward/onceward"
)

// Undo says how to take a step back. If the run is aborted after the step has given a result,
// fn gets that result. Undos run in the reverse order of their steps, each guarded like a step
// and with options of its own. One that fails for good parks the run.
func Undo[T any](fn func(context.Context, T) error, opts ...StepOption) StepOption {
	u := &undoConfig{stepConfig: newStepConfig(opts), takes: reflect.TypeFor[T]()}
	if fn != nil {
		u.fn = func(ctx context.Context, result any) error {
			typed, _ := result.(T) // a nil interface stays the zero T
			return fn(ctx, typed)
		}
	}
	return func(c *stepConfig) { c.undo = u }
}

type undoConfig struct {
	stepConfig
	takes reflect.Type
	fn    func(context.Context, any) error
}

func (u *undoConfig) check(result reflect.Type) error {
	switch {
	case u == nil:
		return nil
	case u.fn == nil:
		return errors.New("its undo function is nil")
	case u.takes != result:
		return fmt.Errorf("its result is a %v, and its undo takes a %v", result, u.takes)
	case u.undo != nil:
		return errors.New("its undo has an undo")
	default:
		return nil
	}
}

// An undo is one that is ready to run.
type undo struct {
	call
	run func(context.Context) (struct{}, error)
}

func (u *undoConfig) of(name string, position int, result any) undo {
	return undo{
		call: call{stepConfig: u.stepConfig, name: name, position: position, isUndo: true},
		run:  func(ctx context.Context) (struct{}, error) { return struct{}{}, u.fn(ctx, result) },
	}
}

// undoAll stores that the flow is undone, or else halts the attempt. The abort is stored already.
func (a *attempt) undoAll(ctx context.Context) {
	if err := a.fence(ctx); err != nil {
		_ = a.later(fmt.Errorf("a step may still be under way: %w", err))
		return
	}
	slices.SortFunc(a.undos, func(x, y undo) int { return y.position - x.position })
	for _, u := range a.undos {
		if _, err := guarded(ctx, a, u.call, u.run); err != nil {
			_ = a.parkAt(u.call, fmt.Errorf("%v failed for good: %w; retry the flow, or resolve the undo", u.call, err))
			return
		}
	}
	next := a.header
	next.phase = phaseUndone
	a.decide(ctx, next)
}

// fence takes the position after the last step. A replica that has lost its lease may hold
// that in an open transaction, unseen, and could otherwise commit a step that nothing undoes.
func (a *attempt) fence(ctx context.Context) error {
	c := call{stepConfig: stepConfig{policy: onceward.Rerun}, position: a.next}
	_, err := onceward.Do(a.named(ctx, c), a.guard, a.steps, a.recordKey(c), func(ctx context.Context) (struct{}, error) {
		return struct{}{}, onceward.NotDone(a.mayAct(ctx, call{isUndo: true}))
	}, append(a.callOptions(c), onceward.Note("no step runs from here on"))...)
	return err
}
