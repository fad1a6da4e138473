package queue

import "time"

// A State is where an unfinished event stands.
type State string

// The states of an event.
const (
	Pending State = "pending"
	Failed  State = "failed"
)

// An Event is one that is pending or failed.
type Event struct {
	ID string
	// Version is URL-safe text. That of a failed event changes when it is retried, even if it fails again.
	Version  string
	State    State
	Posted   time.Time
	Attempts int
	Running  bool
	// Due is when it is next tried, or zero if that is not known.
	Due time.Time
	// Reason says why its last attempt failed.
	Reason   string
	OrderKey string
	// Data is the encoded event, for a Queue that wraps another, and is never shown. It is nil
	// if it cannot be read. A page holds only a few megabytes of it.
	Data []byte

	// The rest is set by a [Keyed] queue. Name and Key are those of the Guard's record.
	Name, Key         string
	ClientKey, Caller string
	Method, Path      string
	// Status is that of the last answer, or zero.
	Status int
	// InDoubt says that its key must be resolved, and that it cannot simply be retried.
	InDoubt bool
}
