package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/outbox"
	"github.com/onceward/onceward/store/sqlitestore"
	"github.com/onceward/onceward/store/sqlstore"
)

const creditLimit = 1000

var errNoCredit = errors.New("over the credit limit")

// sell places the orders, and returns once their events are in the stream.
func sell(ctx context.Context, path string, js jetstream.JetStream, subject string, out io.Writer) (err error) {
	store, err := sqlitestore.Open(ctx, path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	if _, err := store.DB().ExecContext(ctx, "CREATE TABLE orders (id TEXT, customer TEXT, cents INTEGER)"); err != nil {
		return err
	}
	g, err := onceward.New(store)
	if err != nil {
		return err
	}
	box, err := outbox.Open(ctx, g, "orders", relay(js, subject))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, box.Shutdown(ctx), g.Shutdown(ctx)) }()

	for _, o := range orders {
		switch err := place(ctx, g, box, o); {
		case errors.Is(err, errNoCredit):
			fmt.Fprintln(out, "refused", o.ID)
		case err != nil:
			return err
		default:
			fmt.Fprintln(out, "accepted", o.ID)
		}
	}
	return box.Drain(ctx)
}

// place commits an order, its event and its key together, or none of them.
func place(ctx context.Context, g *onceward.Guard, box *outbox.Outbox[order], o order) error {
	_, err := sqlstore.DoTx(ctx, g, "place", o.ID, func(ctx context.Context, tx *sql.Tx) (bool, error) {
		if _, err := tx.ExecContext(ctx, "INSERT INTO orders VALUES (?, ?, ?)", o.ID, o.Customer, o.Cents); err != nil {
			return false, err
		}
		if _, err := box.Post(ctx, o, outbox.InOrder(o.Customer)); err != nil { // ctx carries the transaction
			return false, err
		}
		var owed int
		if err := tx.QueryRowContext(ctx, "SELECT sum(cents) FROM orders WHERE customer = ?", o.Customer).Scan(&owed); err != nil {
			return false, err
		}
		if owed > creditLimit {
			return false, errNoCredit
		}
		return true, nil
	})
	return err
}

// relay returns the outbox's function. Every copy of an event has the same message id.
func relay(js jetstream.JetStream, subject string) func(context.Context, order) error {
	return func(ctx context.Context, o order) error {
		data, err := json.Marshal(o)
		if err != nil {
			return onceward.Permanent(err)
		}
		_, err = js.Publish(ctx, subject, data, jetstream.WithMsgID(outbox.AttemptFrom(ctx).ID))
		return err
	}
}
