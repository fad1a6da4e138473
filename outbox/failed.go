package outbox

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/onceward/onceward/internal/eventtable"
	"github.com/onceward/onceward/internal/inside"
)

var errSettledMeanwhile = errors.New("someone else retried or discarded one of them at the same moment")

func init() {
	inside.RetryAfresh = func(ctx context.Context, box any, ids []string) error {
		o := box.(*Outbox[[]byte])
		return o.settleFailed(ctx, "retry", ids, o.table.RetryAfresh)
	}
}

// Retry makes the failed events with these ids pending, with no attempts counted.
// If an id names none, it returns [ErrNotFailed] and changes nothing.
func (o *Outbox[E]) Retry(ctx context.Context, ids ...string) error {
	return o.settleFailed(ctx, "retry", ids, o.table.Retry)
}

// Discard deletes the failed events with these ids, and lets the events behind them go
// on. If an id names none, it returns [ErrNotFailed] and changes nothing.
func (o *Outbox[E]) Discard(ctx context.Context, ids ...string) error {
	return o.settleFailed(ctx, "discard", ids, o.table.Discard)
}

func (o *Outbox[E]) settleFailed(ctx context.Context, verb string, ids []string, settle func(context.Context, []eventtable.Row) (int64, error)) error {
	if o.closed.Load() {
		return ErrClosed
	}
	var failed []eventtable.Row
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		row, err := o.find(ctx, id)
		if err != nil {
			return fmt.Errorf("outbox: %s: %w", verb, err)
		}
		if row == nil || row.State != eventtable.Failed {
			return fmt.Errorf("%w: %q", ErrNotFailed, id)
		}
		failed = append(failed, eventtable.Row{Seq: row.Seq, OrderKey: row.OrderKey})
	}
	defer o.courier.pace.lookSoon()
	for rows := range slices.Chunk(failed, mostClaimed) {
		err := o.do(ctx, func(ctx context.Context) error {
			n, err := settle(ctx, rows)
			if err == nil && n < int64(len(rows)) {
				return errSettledMeanwhile
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("outbox: %s, which may have reached some of the events: %w", verb, err)
		}
	}
	return nil
}
