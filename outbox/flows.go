package outbox

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/batch"
	"github.com/onceward/onceward/internal/eventtable"
	"github.com/onceward/onceward/internal/inside"
)

func init() {
	inside.ForFlows = option(func(c *config) { c.forFlows = true })
	inside.QueueOf = func(box any) inside.Queue { return flowQueue{box.(*Outbox[[]byte])} }
}

// flowQueue is an [inside.Queue], which describes its methods.
type flowQueue struct{ *Outbox[[]byte] }

func (q flowQueue) PostAndStart(ctx context.Context, id string, event []byte) (started bool, err error) {
	e, err := q.prepare(ctx, event, []PostOption{ID(id)})
	if err != nil {
		return false, err
	}
	e.Started = new(atomic.Bool)
	if !q.paused {
		e = e.Claimed(q.settings.Lease)
	}
	if err = q.insert(ctx, e); errors.Is(err, batch.ErrClosed) {
		err = ErrClosed
	}
	return e.Started.Load(), err
}

func (q flowQueue) Posted(ctx context.Context, id string) ([]byte, error) {
	if call := onceward.CallFrom(ctx); call != nil && call.Tx() != nil {
		// On MySQL, an event that is newer than the transaction's snapshot takes the id, and is seen only from outside.
		if data, err := q.postedIn(ctx, call, id); data != nil || err != nil {
			return data, err
		}
	}
	e, err := q.Get(ctx, id)
	return e.Data, errors.Join(err, e.Err)
}

func (q flowQueue) postedIn(ctx context.Context, call *onceward.Call, id string) ([]byte, error) {
	tx, err := q.join(call)
	if err != nil {
		return nil, err
	}
	stored, err := q.table.DataIn(ctx, tx, id)
	if stored == nil || err != nil {
		return nil, err
	}
	data, _, err := q.unpack("data", id, stored)
	return data, err
}

func (q flowQueue) Hasten(ctx context.Context, id string) error {
	row, err := q.find(ctx, id)
	if row == nil || row.State != eventtable.Retrying {
		return err
	}
	defer q.courier.pace.lookSoon()
	return q.do(ctx, func(ctx context.Context) error { return q.table.Hasten(ctx, row.Seq) })
}

func (q flowQueue) Holds(ctx context.Context) bool {
	return q.courier.leases.holds(ctx.Value(attemptKey{}).(running).claim)
}

func (q flowQueue) Rewrite(ctx context.Context, event []byte) error {
	r := ctx.Value(attemptKey{}).(running)
	return q.do(ctx, func(ctx context.Context) error {
		held, err := q.table.Rewrite(ctx, r.claim.Claim, q.pack("data", r.claim.ID, event, r.origin))
		if err == nil && !held {
			return errTakenOver
		}
		return err
	})
}
