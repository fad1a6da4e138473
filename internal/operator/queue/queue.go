// Package queue is an operator's view of a queue of events. Outboxes, journals and the
// proxy's deferred requests implement it, so it imports none of them.
package queue

import (
	"context"
	"errors"
	"time"
)

var (
	// ErrChanged means that no event has the id and version any more. Nothing was changed.
	ErrChanged = errors.New("the event has changed since it was read")
	// ErrNotFailed means that the event is pending. Nothing was changed.
	ErrNotFailed = errors.New("the event is pending, and only a failed one can be retried or discarded")
	// ErrCursor means that a cursor did not come from this list.
	ErrCursor = errors.New("the cursor is not one of this list")
)

// A Refusal is a reason, fit to show, for which a queue's own rules left an event alone.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// A Queue holds events until they are done. After an error of Retry or Discard that is not
// ErrChanged, ErrNotFailed or a Refusal, nobody knows whether the change was made.
type Queue interface {
	Stats(ctx context.Context) (Stats, error)
	// Page returns up to limit events in a state, or in either if that is empty, roughly oldest
	// first. Its work is bounded, so a page can be short or empty while next is set.
	Page(ctx context.Context, state State, cursor string, limit int) (events []Event, next string, err error)
	// Get returns the event with this id and version, or ErrChanged.
	Get(ctx context.Context, id, version string) (Event, error)
	// Retry makes a failed event pending, if it still has this version.
	Retry(ctx context.Context, id, version string) error
	// Discard deletes a failed event, if it still has this version.
	Discard(ctx context.Context, id, version string) error
}

// Afresh is the Queue of an outbox.
type Afresh interface {
	Queue
	// RetryAfresh is Retry, after which the event counts as posted now.
	RetryAfresh(ctx context.Context, id, version string) error
}

// Indexed is the Queue of an outbox or a journal.
type Indexed interface {
	Queue
	// ByID returns the oldest event with this id, or ErrChanged. A journal finds a pending one only under inside.IndexPending.
	ByID(ctx context.Context, id string) (Event, error)
}

// Folder is the Queue of a journal. The audit trail knows it by its directory, as the command line does.
type Folder interface {
	Queue
	Dir() string
}

// Keyed is a Queue whose events are calls of the Guard.
type Keyed interface {
	Queue
	// OfKey returns the events of the record with this name and stored key.
	OfKey(ctx context.Context, name, key string) ([]Event, error)
	// Resolved is told that an operator has just resolved or corrected that record.
	Resolved(ctx context.Context, name, key string) error
}

// A Kind says what a queue is.
type Kind string

// The kinds of queue.
const (
	Outbox   Kind = "outbox"
	Journal  Kind = "journal"
	Deferred Kind = "deferred"
	Inbox    Kind = "inbox"
)

// Named is a queue with what tells it from the others: its kind and name together.
type Named struct {
	Queue
	Kind Kind
	Name string
}

// Stats are counts of one moment.
type Stats struct {
	Pending, Failed int
	OldestPending   time.Duration
	Bytes           int64
	// UpstreamDown says that the latest deliveries could not reach their target.
	UpstreamDown bool
}

// A Holder is a type that embeds a [Lender]. No other can implement it.
type Holder interface{ lent() Queue }

// A Lender is embedded under an unexported alias, to let [Of] find a Queue that users do not see.
type Lender struct{ queue Queue }

// Lend returns the Lender of q.
func Lend(q Queue) Lender { return Lender{q} }

func (l Lender) lent() Queue { return l.queue }

// Of returns the Queue of an *outbox.Outbox or a *journal.Journal.
func Of(h Holder) Queue { return h.lent() }
