// Package audit keeps the trail of what people and reconciles changed: who, what, when and why.
// Entries are records in a Guard's own store, so they work on every store. An entry is written
// before its change, and its outcome after it.
package audit

import (
	"errors"
	"time"
)

// Name is that of all the trail's records. No call may have it.
const Name = "onceward.audit"

// An Entry tells of one change. It never holds a body or a header. The trail sets ID, Time,
// Outcome and Error, and cuts each text to 1 KiB.
type Entry struct {
	ID   string
	Time time.Time // by the clock of the host that wrote it

	Actor   string
	Via     Via
	Address string // of the client that asked
	Reason  string

	Action  Action
	Subject Subject
	Verdict Verdict
	Status  int  // of the HTTP response that was stored, or below 100 the code of an RPC's error
	ByHand  bool // a person wrote the response or result that was stored

	Outcome Outcome
	Error   string

	// Unreadable says why an entry that was read has only its ID and Time.
	Unreadable string
}

// Via is the way by which a change came.
type Via string

// The ways.
const (
	Console   Via = "console"
	API       Via = "api"
	CLI       Via = "cli"
	Reconcile Via = "reconcile"
	Service   Via = "service" // a program's own code or settings
)

// An Action is a kind of change.
type Action string

// The actions.
const (
	Resolve Action = "resolve"
	Correct Action = "correct"
	Forget  Action = "forget"
	Redact  Action = "redact"
	Retry   Action = "retry"
	Discard Action = "discard"
	Abort   Action = "abort"
	// Configure changes a setting that the store remembers.
	Configure Action = "configure"
)

// A Verdict is what a resolve or a correction said.
type Verdict string

// The verdicts.
const (
	Happened     Verdict = "happened"
	DidNotHappen Verdict = "did-not-happen"
)

// VerdictOf names a verdict.
func VerdictOf(happened bool) Verdict {
	if happened {
		return Happened
	}
	return DidNotHappen
}

// A Subject is what was changed. Kind, Name and Key identify it, and the rest is for readers.
type Subject struct {
	Kind Kind
	// Name and Key are those of a key as it is stored, an event's queue and id, or a flow's name and key.
	Name, Key    string
	Caller, Path string
	Step         string // of a flow
}

// A Kind is a kind of subject.
type Kind string

// The kinds.
const (
	KindKey     Kind = "key"
	KindEvent   Kind = "event"
	KindFlow    Kind = "flow"
	KindSetting Kind = "setting"
)

// Key is the subject for a Guard's record, by its stored name and key.
func Key(name, key string) Subject { return Subject{Kind: KindKey, Name: name, Key: key} }

// Event is the subject for an event. queue is an outbox's name, or a journal's directory.
func Event(queue, id string) Subject { return Subject{Kind: KindEvent, Name: queue, Key: id} }

// Flow is the subject for one run of a flow.
func Flow(name, key string) Subject { return Subject{Kind: KindFlow, Name: name, Key: key} }

// An Outcome is what became of a change.
type Outcome string

// The outcomes.
const (
	Done    Outcome = "done"
	Changed Outcome = "changed" // nothing was done, as the subject had moved on
	Refused Outcome = "refused" // nothing was done, for another cause
	Unknown Outcome = "unknown" // it is under way, or may or may not have been done
)

// ErrNotRecorded means that a change was not made, since its entry could not be written.
var ErrNotRecorded = errors.New("nothing was changed, because the audit trail could not be written")

// As marks a change's error with its outcome. Its text stays, and nil stays nil.
func As(o Outcome, err error) error {
	if err == nil {
		return nil
	}
	return marked{err, o}
}

type marked struct {
	error
	outcome Outcome
}

func (m marked) Unwrap() error { return m.error }

// OutcomeOf returns what a change's error says of it. An error is Unknown unless it is marked by
// [As], or is [ErrNotRecorded], or the Guard's ErrChanged or ErrInProgress.
func OutcomeOf(err error) Outcome {
	m, isMarked := errors.AsType[marked](err)
	switch {
	case err == nil:
		return Done
	case isMarked:
		return m.outcome
	case errors.Is(err, ErrNotRecorded):
		return Refused
	}
	for known, outcome := range GuardErrors {
		if errors.Is(err, known) {
			return outcome
		}
	}
	return Unknown
}
