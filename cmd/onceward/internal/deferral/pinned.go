package deferral

import (
	"context"
	"errors"

	operator "github.com/onceward/onceward/internal/operator/queue"
	"github.com/onceward/onceward/journal"
)

// A pinned queue changes an event only at the version that an operator saw. After its Retry, the request's age counts from now.
type pinned interface {
	indexed
	request(operator.Event) (*request, error)
}

// indexed is the [operator.Queue] of an outbox, or of a journal that indexes its pending events.
type indexed = operator.Queue

// byID returns the event with this id, or ErrChanged. It pages through the queue until ctx ends.
func byID(ctx context.Context, q operator.Queue, state operator.State, id string) (operator.Event, error) {
	for cursor := ""; ; {
		events, next, err := q.Page(ctx, state, cursor, 128)
		if err != nil {
			return operator.Event{}, err
		}
		for _, e := range events {
			if e.ID == id {
				return e, nil
			}
		}
		if cursor = next; cursor == "" {
			return operator.Event{}, operator.ErrChanged
		}
	}
}

type pinnedOutbox struct {
	indexed
	tally *tally
}

func (q *outboxQueue) pinned() pinned { return pinnedOutbox{operator.Of(q.box), q.tally} }

func (pinnedOutbox) request(e operator.Event) (*request, error) {
	if e.Data == nil {
		return nil, errors.New("it is damaged, or encrypted with a key that this proxy lacks")
	}
	return decode(e.ID, e.Data, nil)
}

func (p pinnedOutbox) Retry(ctx context.Context, id, version string) error {
	defer p.tally.expire()
	return p.indexed.(operator.Afresh).RetryAfresh(ctx, id, version)
}

func (p pinnedOutbox) Discard(ctx context.Context, id, version string) error {
	defer p.tally.expire()
	return p.indexed.Discard(ctx, id, version)
}

type pinnedJournal struct {
	indexed
	q *journalQueue
}

func (q *journalQueue) pinned() pinned { return pinnedJournal{operator.Of(q.journal), q} }

func (p pinnedJournal) request(e operator.Event) (*request, error) {
	return decode(e.ID, e.Data, p.q.keys)
}

// Retry takes turns at an event, or the loser of a race would remove the winner's renewal.
func (p pinnedJournal) Retry(ctx context.Context, id, version string) error {
	defer p.q.retrying.lock(Call{Key: id})()
	if _, err := p.Get(ctx, id, version); err != nil {
		return err
	}
	if err := p.q.renewals.set(id); err != nil { // first, since a delivery can start before Retry returns
		return operator.Refusal(err.Error())
	}
	err := p.indexed.Retry(ctx, id, version)
	if err != nil && !errors.Is(err, journal.ErrNotSynced) {
		p.q.renewals.remove(id)
	}
	return err
}
