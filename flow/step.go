package flow

import (
	"context"
	"errors"
	"fmt"
	"reflect"
)

var errAborting = errors.New("flow: the flow is being undone, so no new step runs")

// Step runs fn once for the run that ctx belongs to, and gives each later attempt its outcome.
//
//   - A result, or an error marked [onceward.Permanent], is stored. The function may handle
//     such an error, or return it to abort the run.
//   - A plain error says that nothing happened. This attempt is over, whatever the function
//     does next, and the run is tried again later.
//   - A timeout, or any error that [onceward.Do] takes for doubt, is for [OnDoubt] to decide.
//
// Steps run one after another, and each has a name of its own, of up to 200 bytes. A run has
// at most 1,000. In fn, onceward.CallFrom(ctx).ProviderKey() is a stable key for a provider.
func Step[T any](ctx context.Context, name string, fn func(context.Context) (T, error), opts ...StepOption) (T, error) {
	var zero T
	a := attemptFrom(ctx)
	if a == nil {
		return zero, fmt.Errorf("flow: step %q is outside a flow: it needs the context that a flow's function is given", name)
	}
	if !a.turn.TryLock() {
		return zero, a.park(causeCode, fmt.Errorf("step %q began while another was running, or after the function had returned; "+
			"steps run one after another", name))
	}
	defer a.turn.Unlock()

	config := newStepConfig(opts)
	if err := a.checkStep(name, fn == nil, reflect.TypeFor[T](), config); err != nil {
		return zero, a.park(causeCode, fmt.Errorf("step %q: %w", name, err))
	}
	position, err := a.place(name)
	if err != nil {
		return zero, err
	}
	a.unsettled = true
	result, err := guarded(ctx, a, call{stepConfig: config, name: name, position: position}, fn)
	a.unsettled = err != nil && a.halted() != nil
	if err == nil && config.undo != nil {
		a.undos = append(a.undos, config.undo.of(name, position, result))
	}
	return result, err
}

func (a *attempt) checkStep(name string, noFunction bool, result reflect.Type, config stepConfig) error {
	switch {
	case name == "" || len(name) > maxName:
		return fmt.Errorf("its name has %d bytes, and needs 1 to %d", len(name), maxName)
	case a.used[name]:
		return errors.New("its name is used twice in this flow; in a loop, put the item's id into the name")
	case len(a.used) == maxSteps:
		return fmt.Errorf("a flow has at most %d steps", maxSteps)
	case noFunction:
		return errors.New("its function is nil")
	}
	if err := checkType(result); err != nil {
		return fmt.Errorf("its result could not be replayed: %w", err)
	}
	return config.undo.check(result)
}

// place returns the position of a step that is to be replayed or run.
func (a *attempt) place(name string) (position int, err error) {
	if h := a.halted(); h != nil {
		return 0, h.err
	}
	step, replay := a.recorded[name]
	switch {
	case replay:
		delete(a.recorded, name)
		position = step.position
	case len(a.recorded) > 0:
		return 0, a.parkAsChanged(fmt.Sprintf("the new step %q", name))
	case a.header.phase != phaseSteps:
		return 0, errAborting
	default:
		position = a.next
		a.next++
	}
	a.used[name] = true
	return position, nil
}
