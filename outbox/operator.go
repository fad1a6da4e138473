package outbox

import (
	"context"
	"fmt"

	"github.com/onceward/onceward/internal/eventtable"
	operator "github.com/onceward/onceward/internal/operator/queue"
)

type lender = operator.Lender

// operated is an outbox as a [operator.Queue], which describes its methods.
type operated[E any] struct{ *Outbox[E] }

func (o operated[E]) Stats(ctx context.Context) (operator.Stats, error) {
	s, err := o.Outbox.Stats(ctx)
	return operator.Stats{Pending: s.Pending, Failed: s.Failed, OldestPending: s.OldestPending, Bytes: s.Bytes}, err
}

func (o operated[E]) Page(ctx context.Context, state operator.State, cursor string, limit int) (events []operator.Event, next string, err error) {
	var after eventtable.Row
	if after.Due.V, after.Seq, err = operator.ParseCursor(cursor); err != nil {
		return nil, "", err
	}
	read := o.table.List
	if state == operator.Failed {
		read = o.table.ListFailed
	}
	ctx, cancel := o.limit(ctx)
	defer cancel()
	rows, err := read(ctx, after)
	if err != nil {
		return nil, "", fmt.Errorf("outbox: list %q: %w", o.name, err)
	}
	size := 0
	for _, row := range rows {
		if state == "" || state == operator.State(stateOf(row)) {
			if len(events) >= limit || size >= operator.PageBytes {
				return events, next, nil
			}
			e, found, err := o.event(ctx, row)
			if err != nil {
				return nil, "", fmt.Errorf("outbox: list %q: %w", o.name, err)
			}
			if found {
				events, size = append(events, e), size+len(e.Data)
			}
		}
		next = operator.Cursor(row.Due.V, row.Seq)
	}
	if len(rows) < eventtable.ListPage {
		next = ""
	}
	return events, next, nil
}

func (o operated[E]) event(ctx context.Context, row eventtable.Row) (operator.Event, bool, error) {
	e, found, err := o.describe(ctx, row)
	return operator.Event{
		ID: e.ID, Version: versionOf(row), State: operator.State(e.State), Posted: e.Posted, Attempts: e.Attempts,
		Running: e.Running, Due: e.Due, Reason: e.Reason, OrderKey: e.OrderKey, Data: e.Data,
	}, found, err
}

// versionOf tells one failure of an event from the next by its time, which a failed row holds as Due.
func versionOf(row eventtable.Row) string {
	if row.State != eventtable.Failed {
		return fmt.Sprintf("%x", row.Seq)
	}
	return fmt.Sprintf("%x-%x", row.Seq, row.Due.V)
}

func (o operated[E]) row(ctx context.Context, id string) (eventtable.Row, error) {
	row, err := o.find(ctx, id)
	switch {
	case err != nil:
		return eventtable.Row{}, fmt.Errorf("outbox: find %q in %q: %w", id, o.name, err)
	case row == nil:
		return eventtable.Row{}, operator.ErrChanged
	default:
		return *row, nil
	}
}

func (o operated[E]) Get(ctx context.Context, id, version string) (operator.Event, error) {
	e, err := o.ByID(ctx, id)
	if err == nil && e.Version != version {
		return operator.Event{}, operator.ErrChanged
	}
	return e, err
}

func (o operated[E]) ByID(ctx context.Context, id string) (operator.Event, error) {
	row, err := o.row(ctx, id)
	if err != nil {
		return operator.Event{}, err
	}
	e, found, err := o.event(ctx, row)
	if err == nil && !found {
		err = operator.ErrChanged
	}
	return e, err
}

func (o operated[E]) Retry(ctx context.Context, id, version string) error {
	return o.settle(ctx, id, version, o.table.RetryFailure)
}

func (o operated[E]) RetryAfresh(ctx context.Context, id, version string) error {
	return o.settle(ctx, id, version, o.table.RetryFailureAfresh)
}

func (o operated[E]) Discard(ctx context.Context, id, version string) error {
	return o.settle(ctx, id, version, o.table.DiscardFailure)
}

func (o operated[E]) settle(ctx context.Context, id, version string, change func(context.Context, eventtable.Row) (int64, error)) error {
	row, err := o.row(ctx, id)
	switch {
	case err != nil:
		return err
	case versionOf(row) != version:
		return operator.ErrChanged
	case row.State != eventtable.Failed:
		return operator.ErrNotFailed
	}
	defer o.courier.pace.lookSoon()
	return o.do(ctx, func(ctx context.Context) error {
		n, err := change(ctx, row)
		if err == nil && n == 0 {
			return operator.ErrChanged
		}
		return err
	})
}
