package outbox

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/eventtable"
	"github.com/onceward/onceward/internal/inside"
)

// A State is where an event stands.
type State string

// The states of an event.
const (
	// StateAbsent is for an id that has no event. One that is done or discarded is deleted, and so is absent.
	StateAbsent  State = "absent"
	StatePending State = "pending"
	StateFailed  State = "failed"
)

// An Entry describes an event that is pending or failed. Its times are by the database's clock.
type Entry struct {
	ID string
	// OrderKey is the key that was given to [InOrder], if any.
	OrderKey string
	State    State
	Posted   time.Time
	// Running says that a replica holds the event.
	Running bool
	// Due is when it is next tried. It is zero if it is running, has failed, or waits for its turn in its key.
	Due      time.Time
	Attempts int
	// Reason says why its last attempt failed, in up to 1 KiB.
	Reason string
	// Data is the encoded event, unless Err says why that cannot be read, as when an encryption key is missing.
	Data []byte
	Err  error
}

// Stats are counts of one moment, over all replicas.
type Stats struct {
	Pending, Failed int
	// OldestPending is the age of the oldest pending event, or zero. A delayed event counts too.
	OldestPending time.Duration
	// Bytes is the size of the pending and failed events.
	Bytes int64
}

// Names returns the names of the outboxes that have events in the Guard's store.
func Names(ctx context.Context, g *onceward.Guard) ([]string, error) {
	db, err := databaseOf(g)
	if err != nil {
		return nil, err
	}
	names, err := eventtable.Boxes(ctx, db)
	if err != nil {
		return nil, fmt.Errorf("outbox: list the outboxes: %w", err)
	}
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, inside.FlowPrefix) }), nil
}

// Stats returns the outbox's counts. It reads the row of every event, for as long as ctx allows.
func (o *Outbox[E]) Stats(ctx context.Context) (Stats, error) {
	counts, err := o.table.Count(ctx)
	if err != nil {
		return Stats{}, fmt.Errorf("outbox: count the events of %q: %w", o.name, err)
	}
	return Stats(counts), nil
}

// List yields the events in the given states, or with none the pending and failed ones, and
// stops after an error. They come oldest first; failed ones alone, in the order of their failing.
func (o *Outbox[E]) List(ctx context.Context, states ...State) iter.Seq2[Entry, error] {
	read := o.table.List
	if len(states) > 0 && !slices.Contains(states, StatePending) {
		read = o.table.ListFailed
	}
	return func(yield func(Entry, error) bool) {
		for row, err := range pages(ctx, read) {
			var e Entry
			wanted := err != nil || len(states) == 0 || slices.Contains(states, stateOf(row))
			if wanted && err == nil {
				e, wanted, err = o.describe(ctx, row)
			}
			if err != nil {
				yield(Entry{}, fmt.Errorf("outbox: list %q: %w", o.name, err))
				return
			}
			if wanted && !yield(e, nil) {
				return
			}
		}
	}
}

func pages(ctx context.Context, read func(context.Context, eventtable.Row) ([]eventtable.Row, error)) iter.Seq2[eventtable.Row, error] {
	return func(yield func(eventtable.Row, error) bool) {
		for last := (eventtable.Row{}); ; {
			page, err := read(ctx, last)
			if err != nil {
				yield(last, err)
			}
			if err != nil || len(page) == 0 {
				return
			}
			for _, last = range page {
				if !yield(last, nil) {
					return
				}
			}
		}
	}
}

// Get describes the pending or failed event with this id. An id that has none is [StateAbsent], with no error.
func (o *Outbox[E]) Get(ctx context.Context, id string) (Entry, error) {
	var e Entry
	var found bool
	row, err := o.find(ctx, id)
	if row != nil && err == nil {
		e, found, err = o.describe(ctx, *row)
	}
	if err != nil {
		return Entry{}, fmt.Errorf("outbox: get %q from %q: %w", id, o.name, err)
	}
	if !found {
		return Entry{ID: id, State: StateAbsent}, nil
	}
	return e, nil
}

func (s *storage) find(ctx context.Context, id string) (*eventtable.Row, error) {
	ctx, cancel := s.limit(ctx)
	defer cancel()
	return s.table.Find(ctx, id)
}

func stateOf(row eventtable.Row) State {
	if row.State == eventtable.Failed {
		return StateFailed
	}
	return StatePending
}

// describe reports false for a large event that has gone since its row was read.
func (s *storage) describe(ctx context.Context, row eventtable.Row) (e Entry, found bool, err error) {
	stored, err := s.load(ctx, row.Seq, row.Data)
	if stored == nil || err != nil {
		return Entry{}, false, err
	}
	e = Entry{
		ID: row.ID, OrderKey: string(row.OrderKey), State: stateOf(row), Posted: time.UnixMilli(row.Posted),
		Running: row.Running, Attempts: row.Attempts,
	}
	if row.Due.Valid && e.State == StatePending && !e.Running {
		e.Due = time.UnixMilli(row.Due.V)
	}
	if e.Data, _, err = s.unpack("data", row.ID, stored); err != nil {
		e.Err = fmt.Errorf("outbox: the event cannot be read: %w", err)
	}
	if row.Reason != nil {
		reason, _, err := s.unpack("reason", row.ID, row.Reason)
		e.Reason = string(reason)
		if err != nil {
			e.Reason = "the reason cannot be read: " + err.Error()
		}
	}
	return e, true, nil
}
