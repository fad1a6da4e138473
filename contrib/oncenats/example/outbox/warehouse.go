package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/consumer"
	"github.com/onceward/onceward/contrib/oncenats"
	"github.com/onceward/onceward/store/sqlitestore"
	"github.com/onceward/onceward/store/sqlstore"
)

// ship applies the messages in the stream, and prints what they came to.
func ship(ctx context.Context, path string, stream jetstream.Stream, out io.Writer) (err error) {
	store, err := sqlitestore.Open(ctx, path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	if _, err := store.DB().ExecContext(ctx, "CREATE TABLE shipments (order_id TEXT)"); err != nil {
		return err
	}
	g, err := onceward.New(store)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, g.Shutdown(ctx)) }()
	c, err := consumer.New(g, "shipping", oncenats.ID, apply, consumer.InTx())
	if err != nil {
		return err
	}
	source, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "shipping", AckPolicy: jetstream.AckExplicitPolicy})
	if err != nil {
		return err
	}
	messages := source.CachedInfo().NumPending
	if err := errors.Join(oncenats.Consume(untilEmpty(ctx, stream), source, c), ctx.Err()); err != nil {
		return err
	}
	var shipped string
	if err := store.DB().QueryRowContext(ctx, "SELECT group_concat(order_id, ', ') FROM shipments").Scan(&shipped); err != nil {
		return err
	}
	fmt.Fprintf(out, "the stream held %d messages\nshipped %s\n", messages, shipped)
	return nil
}

// apply writes in the transaction that records the message's id, so a copy changes nothing.
func apply(ctx context.Context, msg jetstream.Msg) error {
	var o order
	if err := json.Unmarshal(msg.Data(), &o); err != nil {
		return onceward.Permanent(err)
	}
	_, err := sqlstore.TxFrom(ctx).ExecContext(ctx, "INSERT INTO shipments VALUES (?)", o.ID)
	return err
}

// untilEmpty returns a context that ends once every message is acknowledged. A real service runs on.
func untilEmpty(ctx context.Context, stream jetstream.Stream) context.Context {
	ctx, stop := context.WithCancel(ctx)
	go func() {
		defer stop()
		for ctx.Err() == nil {
			source, err := stream.Consumer(ctx, "shipping")
			if err == nil && source.CachedInfo().NumPending == 0 && source.CachedInfo().NumAckPending == 0 {
				return
			}
			time.Sleep(20 * time.Millisecond)
		}
	}()
	return ctx
}
