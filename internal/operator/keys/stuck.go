package keys

import (
	"errors"
	"strings"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/internal/inside"
)

// undoResult is what every undo that succeeds has stored.
const undoResult = "{}"

// The reasons why a finding does not suit what holds a run up.
var (
	ErrHasRun     = errors.New("the step has run, so resolve it as having happened, with its result")
	ErrUndoResult = errors.New("an undo holds the run up, and has no result")
	ErrStepResult = errors.New("a step that happened needs its result")
)

// Stuck is the record of the step or undo that holds a run up.
type Stuck onceward.Entry

// Step is the step's name, for its undo too.
func (s Stuck) Step() string { return string(s.Fingerprint) }

// IsUndo reports whether the record is that of the step's undo.
func (s Stuck) IsUndo() bool { return strings.HasSuffix(s.Key, inside.UndoSuffix) }

// Verdict makes a verdict of what an operator has found. The result is JSON, or empty if none was given.
func (s Stuck) Verdict(happened bool, result string) (none onceward.Verdict, err error) {
	switch {
	case !happened && s.State == onceward.StateDone && !s.Resolved && !s.IsUndo():
		return none, ErrHasRun
	case !happened:
		return onceward.DidNotHappen(), nil
	case s.IsUndo() && result != "" && result != undoResult:
		return none, ErrUndoResult
	case s.IsUndo():
		return onceward.Happened(onceward.Encoded(undoResult)), nil
	case result == "":
		return none, ErrStepResult
	default:
		return onceward.Happened(onceward.Encoded(result)), nil
	}
}

// Trace is what the audit trail says of a verdict on the run with a key.
func (s Stuck) Trace(flow, key string, happened bool) audit.Entry {
	e := audit.Entry{Action: audit.Resolve, Subject: audit.Flow(flow, key), Verdict: audit.VerdictOf(happened), ByHand: happened && !s.IsUndo()}
	e.Subject.Step = s.Step()
	if s.IsUndo() {
		e.Subject.Step += " (undo)"
	}
	if s.Resolved {
		e.Action = audit.Correct
	}
	return e
}
