package flow

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/internal/eventtable"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/outbox"
)

// A State is where a run stands.
type State string

// The states of a run. The last three are its ends.
const (
	// StateAbsent is for a key that has no run.
	StateAbsent State = "absent"
	// StatePending is for a run that is at its steps or its undos, or will be tried again.
	StatePending State = "pending"
	// StateParked is for one that cannot go on until something changes. [Entry.Reason] says what.
	StateParked    State = "parked"
	StateDone      State = "done"
	StateUndone    State = "undone"
	StateDiscarded State = "discarded"
)

// An Entry describes a run at about the moment when it was read.
type Entry struct {
	Key   string
	State State
	// Reason says why the run is parked, or why its last attempt failed.
	Reason string
	// Steps are those that have begun, in their order.
	Steps []StepEntry
	// Stuck is the record among them that holds an unfinished run up, for [Flow.Resolve], or nil.
	// It is in doubt, or has a result that cannot be replayed, or is of an undo that failed for good.
	Stuck *onceward.Entry
	// Err is the permanent error of a run that has been aborted, whether or not it is undone yet.
	Err error

	// These are set until the run ends. Due is when it is next tried, unless it is Running.
	Input        json.RawMessage
	Started, Due time.Time
	Running      bool
	Attempts     int

	// Result is that of a run which is done.
	Result json.RawMessage
	// ExpiresIn is what is left of an ended run's TTL, or zero for ever.
	ExpiresIn time.Duration
}

// A StepEntry describes a step by the Guard's records of it and of its undo. [Flow.Resolve] takes either.
type StepEntry struct {
	Name         string
	Record, Undo onceward.Entry
}

// Names returns the names of the flows that have unfinished runs in the Guard's store.
func Names(ctx context.Context, g *onceward.Guard) ([]string, error) {
	db := database.Of(inside.SettingsOf(g).Store)
	if db == nil {
		return nil, outbox.ErrNoSQL
	}
	boxes, err := eventtable.Boxes(ctx, db)
	if err != nil {
		return nil, fmt.Errorf("flow: list the flows: %w", err)
	}
	var names []string
	for _, box := range boxes {
		if name, ok := strings.CutPrefix(box, inside.FlowPrefix); ok {
			names = append(names, name)
		}
	}
	return names, nil
}

// Get describes the run with this key. A key that has none is [StateAbsent], with no error.
func (f *Flow[In, Out]) Get(ctx context.Context, key string) (Entry, error) {
	s, err := f.look(ctx, key)
	if err != nil {
		return Entry{}, f.wrap(key, err)
	}
	return f.describe(ctx, key, s, true)
}

// List yields the unfinished runs, oldest first, and stops after an error. With states, it
// yields only those that are in one of them. It leaves out the results of their steps.
func (f *Flow[In, Out]) List(ctx context.Context, states ...State) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for posted, err := range f.box.List(ctx) {
			var s status
			if err == nil {
				s, err = f.statusOf(ctx, posted.ID, posted)
			}
			if errors.Is(err, onceward.ErrDamaged) { // which must not hide the others
				s, err = status{stored: true, entry: posted, unreadable: err}, nil
			}
			if err != nil {
				yield(Entry{}, fmt.Errorf("flow: list %q: %w", f.name, err))
				return
			}
			if !s.stored || s.header.ended() || (len(states) > 0 && !slices.Contains(states, s.state())) {
				continue
			}
			if e, err := f.describe(ctx, posted.ID, s, false); !yield(e, err) || err != nil {
				return
			}
		}
	}
}

func (e *engine) describe(ctx context.Context, key string, s status, withResults bool) (Entry, error) {
	entry := Entry{Key: key, State: s.state(), Err: s.header.failure(), ExpiresIn: s.header.expiresIn}
	switch entry.State {
	case StateAbsent:
		return Entry{Key: key, State: StateAbsent}, nil
	case StatePending, StateParked:
		entry.Reason, entry.Input = s.reason(), s.event.input
		entry.Started, entry.Due, entry.Running, entry.Attempts = s.entry.Posted, s.entry.Due, s.entry.Running, s.entry.Attempts
	case StateDone:
		entry.Result = s.header.outcome
	case StateUndone, StateDiscarded:
	}
	if s.header.run == "" { // its event cannot be read
		return entry, nil
	}
	steps, err := e.history(ctx, key, s.header.run, withResults)
	if err != nil {
		return Entry{}, e.wrap(key, err)
	}
	for _, step := range steps {
		entry.Steps = append(entry.Steps, step.StepEntry)
		for _, record := range []onceward.Entry{step.Record, step.Undo} {
			// Doubt is newer than whatever the header says.
			stuck := record.State == onceward.StateInDoubt || (entry.Stuck == nil && s.header.isStuckAt(record))
			if stuck && !s.header.ended() {
				entry.Stuck = &record
			}
		}
	}
	return entry, nil
}
