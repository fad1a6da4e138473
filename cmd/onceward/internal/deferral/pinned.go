package deferral

import (
	"context"
	"errors"

	operator "github.com/onceward/onceward/internal/operator/queue"
	"github.com/onceward/onceward/journal"
)

// A pinned queue changes an event only at the version that an operator saw. After its Retry, the request's age counts from now.
type pinned interface {
	operator.Indexed
	request(operator.Event) (*request, error)
}

type pinnedOutbox struct {
	operator.Indexed
	tally *tally
}

func (q *outboxQueue) pinned() pinned {
	return pinnedOutbox{operator.Of(q.box).(operator.Indexed), q.tally}
}

func (pinnedOutbox) request(e operator.Event) (*request, error) {
	if e.Data == nil {
		return nil, errors.New("it is damaged, or encrypted with a key that this proxy lacks")
	}
	return decode(e.ID, e.Data, nil)
}

func (p pinnedOutbox) Retry(ctx context.Context, id, version string) error {
	defer p.tally.expire()
	return p.Indexed.(operator.Afresh).RetryAfresh(ctx, id, version)
}

func (p pinnedOutbox) Discard(ctx context.Context, id, version string) error {
	defer p.tally.expire()
	return p.Indexed.Discard(ctx, id, version)
}

type pinnedJournal struct {
	operator.Indexed
	q *journalQueue
}

func (q *journalQueue) pinned() pinned {
	return pinnedJournal{operator.Of(q.journal).(operator.Indexed), q}
}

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
	err := p.Indexed.Retry(ctx, id, version)
	if err != nil && !errors.Is(err, journal.ErrNotSynced) {
		p.q.renewals.remove(id)
	}
	return err
}
