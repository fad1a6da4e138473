package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"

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

// findFailed reads each failed event, since ids are not kept in memory.
func (j *Journal[E]) findFailed(ctx context.Context, ids []string) (entries []*wal.Entry, err error) {
	found := make(map[string]bool, len(ids))
	for _, id := range ids {
		found[id] = false
	}
	for _, e := range j.log.Entries() {
		if j.log.Status(e).State != segment.Failed {
			continue
		}
		event, err := j.log.Read(e)
		if errors.Is(err, wal.ErrGone) {
			continue
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, fmt.Errorf("journal: %w", err)
		}
		if _, wanted := found[event.ID]; wanted {
			found[event.ID], entries = true, append(entries, e)
		}
	}
	for _, id := range ids {
		if !found[id] {
			return nil, fmt.Errorf("%w: %q", ErrNotFailed, id)
		}
	}
	return entries, nil
}
