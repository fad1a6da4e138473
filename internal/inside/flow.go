package inside

import (
	"context"
	"errors"
	"strings"
	"time"
)

// ErrPending is flow.ErrPending, for the adapters that must know it.
var ErrPending = errors.New("flow: pending")

// Calls is what flows and adapters need of an *onceward.Call. The root package's handover.go has the rules.
var Calls interface {
	// Resumable returns an onceward.CallOption for an adapter whose calls may hand over to a flow.
	Resumable() any
	// Strict returns one under which a JSON result with a field that its type lacks is not replayed.
	Strict() any
	// HandOver marks the resumable calls that ctx belongs to. Unless ended is called,
	// their answers are not stored. resumed says that an earlier attempt had handed over too.
	HandOver(ctx context.Context, flow uint64) (ended func(), resumed bool, err error)
	// HandedOver reports whether a call is left for a retry in place of doubt, and whether
	// it lacks a flow's outcome, and so is left for a retry however it ends.
	HandedOver(call any) (resumable, pending bool)
	// InsistOnDoubt says that a call's work had an effect beside its flows, whose outcome is unknown.
	InsistOnDoubt(call any)
	// Recorded reports whether the outcome of a call that has ended is surely the stored one.
	// The error says why its result was not kept.
	Recorded(call any) (bool, error)
}

// Records is what flows need of the records of an *onceward.Guard.
var Records interface {
	// Put writes a record that is done, in place of the given version. It returns the
	// new version, or onceward.ErrChanged.
	Put(ctx context.Context, guard any, r Record, old uint64) (uint64, error)
	// Expire gives a record that has no TTL one.
	Expire(ctx context.Context, guard any, name, key string, ttl time.Duration) error
	// Overrule writes an onceward.Verdict over the record of an onceward.Entry, whoever gave its outcome.
	Overrule(ctx context.Context, guard, entry, verdict any) error
	// HandedOver reports whether a record's data is of a call that was handed over to a flow. Even
	// where that counts as absent, it refuses a retry with another fingerprint.
	HandedOver(data []byte) bool
	// Freeze returns what is stored of a permanent error, and Thaw what replays get.
	Freeze(permanent error) []byte
	Thaw(frozen []byte) (permanent, err error)
}

// A Record is the argument of Records.Put.
type Record struct {
	Name, Key, Note     string
	Fingerprint, Result []byte
}

// FlowPrefix starts the name of each flow's outbox. Users' outboxes cannot have it.
const FlowPrefix = "flow:"

// StepPrefix starts the name under which a flow's steps are stored. Package flow's records.go has their keys.
const StepPrefix = "flow-step:"

// UndoSuffix ends the key of an undo's record.
const UndoSuffix = "#undo"

// FlowKeyOf returns the key of the flow that a step's or an undo's record belongs to.
func FlowKeyOf(recordKey string) string {
	key := strings.TrimSuffix(recordKey, UndoSuffix)
	for range 2 {
		key = key[:max(strings.LastIndexByte(key, '#'), 0)]
	}
	return key
}

// ForFlows is an outbox.Option that allows such a name.
var ForFlows any

// QueueOf returns more of an *outbox.Outbox[[]byte] than users have.
var QueueOf func(box any) Queue

// A Queue is what flows need of their outbox.
type Queue interface {
	// PostAndStart posts an event outside any transaction, and starts it on this replica with
	// no wait for a worker. It reports false if the id was taken, or the event is left to the workers.
	PostAndStart(ctx context.Context, id string, event []byte) (started bool, err error)
	// Posted returns the event with this id as the running call's transaction sees it, or nil.
	Posted(ctx context.Context, id string) ([]byte, error)
	// Hasten ends an event's backoff.
	Hasten(ctx context.Context, id string) error
	// Holds reports whether the attempt of this context still has its lease.
	Holds(ctx context.Context) bool
	// Rewrite replaces the event of this context's attempt, if that has not passed to another.
	Rewrite(ctx context.Context, event []byte) error
}
