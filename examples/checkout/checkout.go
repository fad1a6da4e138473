package main

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/store/sqlstore"
)

// An Order is the flow's input.
type Order struct {
	ID, Item string
	Cents    int64
}

// A Receipt is the flow's result.
type Receipt struct{ Order, Charge string }

// A shop sells antiques, so it has one of each item.
type shop struct {
	db       *sql.DB
	payments *payments
	orders   *flow.Flow[Order, Receipt]
}

// checkout is the flow. After a crash it runs again from the top, and finished steps are replayed.
func (s *shop) checkout(ctx context.Context, o Order) (Receipt, error) {
	charge, err := flow.Step(ctx, "charge",
		func(ctx context.Context) (Charge, error) {
			return s.payments.charge(ctx, onceward.CallFrom(ctx).ProviderKey(), o)
		},
		flow.OnDoubt(onceward.Reconcile(s.findCharge)),
		// The provider refunds a charge only once, so it is safe to ask again.
		flow.Undo(s.payments.refund, flow.OnDoubt(onceward.Rerun)),
	)
	if err != nil {
		return Receipt{}, err
	}
	return flow.Step(ctx, "ship", func(ctx context.Context) (Receipt, error) {
		return Receipt{Order: o.ID, Charge: charge.ID}, s.ship(ctx, o)
	}, flow.InTx())
}

// findCharge asks the provider what became of a charge whose answer never came.
func (s *shop) findCharge(ctx context.Context, doubted onceward.Entry) (onceward.Verdict, error) {
	reference := onceward.CallFrom(ctx).ProviderKey() // the same as in the step
	charge, err := s.payments.find(ctx, reference)
	switch {
	case err == nil:
		return onceward.Happened(charge), nil
	case !errors.Is(err, errNoCharge):
		return onceward.Verdict{}, err
	case doubted.Age < time.Minute:
		return onceward.Verdict{}, nil // the request may still be on its way, so ask again later
	}
	// Waiting proves nothing. Only the provider can promise that a late request will be refused.
	if err := s.payments.cancel(ctx, reference); err != nil {
		return onceward.Verdict{}, err
	}
	return onceward.Happened(onceward.Permanent(errors.New("the payment did not go through"))), nil
}

// ship writes in the step's transaction, so the row and the step's record commit together.
func (s *shop) ship(ctx context.Context, o Order) error {
	const insert = "INSERT INTO shipments (item, order_id) VALUES (?, ?) ON CONFLICT DO NOTHING RETURNING item"
	err := sqlstore.TxFrom(ctx).QueryRowContext(ctx, insert, o.Item, o.ID).Scan(new(string))
	if errors.Is(err, sql.ErrNoRows) {
		return onceward.Permanent(errors.New("sold out"))
	}
	return err
}
