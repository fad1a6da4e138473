package journal

import (
	"context"

	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/journal/internal/wal"
)

func init() {
	inside.IndexPending = option(func(c *config) { c.files.IndexAll = true })
	inside.JournalEntries = func(ctx context.Context, source any, id string) (any, error) {
		return source.(finder).entriesOf(ctx, id)
	}
}

// A finder is a Journal or a Snapshot, in which [inside.FindInJournal] looks up an id.
type finder interface {
	entriesOf(ctx context.Context, id string) ([]Entry, error)
}

func (j *Journal[E]) entriesOf(ctx context.Context, id string) ([]Entry, error) {
	if err := j.enter(); err != nil {
		return nil, err
	}
	defer j.busy.Done()
	return find(ctx, j.log, id)
}

func (s *Snapshot) entriesOf(ctx context.Context, id string) ([]Entry, error) {
	return find(ctx, s.log, id)
}

func find(ctx context.Context, log *wal.Log, id string) (found []Entry, err error) {
	for e, err := range describeAll(ctx, log, log.Find(id)) {
		if err != nil {
			return nil, err
		}
		if e.ID == id && (e.State == StateFailed || log.IndexAll) {
			found = append(found, e)
		}
	}
	return found, nil
}
