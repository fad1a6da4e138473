package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/onceward/onceward/journal/internal/segment"
	"github.com/onceward/onceward/journal/internal/wal"
)

// Retry makes the failed events with these ids pending, with no attempts counted.
// If an id names none, it returns [ErrNotFailed] and changes nothing.
func (j *Journal[E]) Retry(ctx context.Context, ids ...string) error {
	return j.settleFailed(ctx, ids, segment.Pending)
}

// Discard deletes the failed events with these ids. If an id names none, it
// returns [ErrNotFailed] and changes nothing.
func (j *Journal[E]) Discard(ctx context.Context, ids ...string) error {
	return j.settleFailed(ctx, ids, segment.Done)
}

func (j *Journal[E]) settleFailed(ctx context.Context, ids []string, to segment.State) error {
	if err := j.enter(); err != nil {
		return err
	}
	defer j.busy.Done()
	entries, err := j.findFailed(ctx, ids)
	if err != nil {
		return err
	}
	for _, e := range entries {
		changed := j.log.Update(e, func(s *segment.Status) bool {
			wasFailed := s.State == segment.Failed // another caller may have come first
			*s = segment.Status{State: to}
			return wasFailed
		})
		if changed && to == segment.Pending {
			j.schedule.add(e)
		}
	}
	if err := j.log.Sync(); err != nil {
		return fmt.Errorf("%w: %w", ErrNotSynced, err)
	}
	return nil
}

// findFailed reads the events that may have these ids, since memory holds only hashes.
func (j *Journal[E]) findFailed(ctx context.Context, ids []string) (entries []*wal.Entry, err error) {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		before := len(entries)
		for _, e := range j.log.Find(id) {
			entry, err := describe(ctx, j.log, e)
			if err != nil && !errors.Is(err, wal.ErrGone) {
				return nil, fmt.Errorf("journal: %w", err)
			}
			if entry.ID == id && entry.State == StateFailed {
				entries = append(entries, e)
			}
		}
		if len(entries) == before {
			return nil, fmt.Errorf("%w: %q", ErrNotFailed, id)
		}
	}
	return entries, nil
}
