package flow

// Each step is a call of the Guard, under the name "flow-step:NAME":
//
//	key           KEY#RUN#N for the Nth step to run, and KEY#RUN#N#undo for its undo
//	fingerprint   the step's name
//
// A key by position makes two versions of a flow's code compete for one record, so they
// cannot both add a step. A record with no name is a fence: see undo.go.

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/inside"
)

const undoSuffix = inside.UndoSuffix

// records says where one flow's headers and steps are.
type records struct {
	guard          *onceward.Guard
	name           string
	headers, steps string
}

func newRecords(g *onceward.Guard, name string) records {
	return records{guard: g, name: name, headers: inside.FlowPrefix + name, steps: inside.StepPrefix + name}
}

func stepPrefix(key, run string) string { return key + "#" + run + "#" }

// A recorded is a step that has a record.
type recorded struct {
	position int
	StepEntry
}

// history returns a run's steps in their order. Unless asked, it leaves out their results, which could be large.
func (r records) history(ctx context.Context, key, run string, withResults bool) ([]recorded, error) {
	prefix := stepPrefix(key, run)
	byPosition := map[int]recorded{}
	for e, err := range r.guard.List(ctx, onceward.Query{Name: r.steps, KeyPrefix: prefix}) {
		if err != nil {
			return nil, err
		}
		if e.State == onceward.StateDamaged {
			return nil, e.Err
		}
		number, isUndo := strings.CutSuffix(strings.TrimPrefix(e.Key, prefix), undoSuffix)
		position, err := strconv.Atoi(number)
		if err != nil || len(e.Fingerprint) == 0 {
			continue
		}
		// A slice of the record would keep all of it in memory.
		e.Fingerprint = slices.Clone(e.Fingerprint)
		if !withResults {
			e.Result = nil
		}
		step := byPosition[position]
		step.position, step.Name = position, string(e.Fingerprint)
		if isUndo {
			step.Undo = e
		} else {
			step.Record = e
		}
		byPosition[position] = step
	}
	steps := make([]recorded, 0, len(byPosition))
	for _, step := range byPosition {
		step.Record.State = cmp.Or(step.Record.State, onceward.StateAbsent)
		step.Undo.State = cmp.Or(step.Undo.State, onceward.StateAbsent)
		steps = append(steps, step)
	}
	slices.SortFunc(steps, func(a, b recorded) int { return a.position - b.position })
	return steps, nil
}

// expire gives a TTL to the records of a run that has ended.
func (r records) expire(ctx context.Context, key, run string, ttl time.Duration) error {
	var keys []string
	for e, err := range r.guard.List(ctx, onceward.Query{Name: r.steps, KeyPrefix: stepPrefix(key, run)}) {
		if err != nil {
			return err
		}
		keys = append(keys, e.Key)
	}
	for _, key := range keys {
		if err := inside.Records.Expire(ctx, r.guard, r.steps, key, ttl); err != nil {
			return err
		}
	}
	return nil
}

// forgetDoubt keeps the steps of a discarded flow from waiting for an operator for ever.
func (r records) forgetDoubt(ctx context.Context, key, run string) error {
	for e, err := range r.guard.List(ctx, onceward.Query{Name: r.steps, KeyPrefix: stepPrefix(key, run), Unfinished: true}) {
		if err == nil {
			err = r.guard.Forget(ctx, e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
