package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/operator/keys"
	"github.com/onceward/onceward/journal"
)

// An eventSource is a journal, open or only read.
type eventSource interface {
	Stats() journal.Stats
	List(context.Context) iter.Seq2[journal.Entry, error]
}

// selectFailed returns the failed events with these ids, or with no ids, all.
func selectFailed(ctx context.Context, source eventSource, ids []string) ([]eventView, error) {
	if named, err := findFailed(ctx, source, ids); err != nil || len(named) > 0 {
		return named, err
	}
	failed, err := failedEvents(ctx, source)
	if err != nil || len(ids) == 0 {
		return failed, err
	}
	// An id is also taken as list prints it, unless that is another's own id.
	meanings := map[string]string{}
	for _, e := range failed {
		meanings[keys.Printable(e.ID)] = e.ID
	}
	for _, e := range failed {
		meanings[e.ID] = e.ID
	}
	wanted := map[string]bool{}
	var missing []error
	for _, given := range ids {
		if id, ok := meanings[given]; ok {
			wanted[id] = true
		} else {
			missing = append(missing, fmt.Errorf("no failed event has the id %s", keys.Printable(given)))
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("%w, so nothing was changed", errors.Join(missing...))
	}
	return slices.DeleteFunc(failed, func(e eventView) bool { return !wanted[e.ID] }), nil
}

// findFailed reads only the named events. It returns none unless each id is a failed event's own.
func findFailed(ctx context.Context, source eventSource, ids []string) (failed []eventView, err error) {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		found, err := inside.FindInJournal[journal.Entry](ctx, source, id)
		if len(found) == 0 {
			return nil, err
		}
		for _, e := range found {
			failed = append(failed, viewEvent(e, false))
		}
	}
	slices.SortStableFunc(failed, func(a, b eventView) int { return a.Posted.Compare(b.Posted) })
	return failed, nil
}

// failedEvents stops at the last one, since each pending event costs a read.
func failedEvents(ctx context.Context, source eventSource) (failed []eventView, err error) {
	count := source.Stats().Failed
	for e, err := range source.List(ctx) {
		if err != nil {
			return nil, err
		}
		if e.State == journal.StateFailed {
			failed = append(failed, viewEvent(e, false))
		}
		if len(failed) == count {
			break
		}
	}
	return failed, nil
}
