package brokers_test

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/onceward/onceward/consumer"
	"github.com/onceward/onceward/contrib/onceamqp"
	"github.com/onceward/onceward/contrib/oncenats"
	"github.com/onceward/onceward/internal/testserver"
)

type broker struct {
	start func(*testing.T) *testserver.Server
	// fill makes a queue of these ids, and returns a count of what it has yet to hand out.
	fill    func(t *testing.T, url, queue string, ids []string) (left func() int)
	consume func(ctx context.Context, url string, c *clerk) error
}

var brokers = map[string]broker{
	"NATS":     {func(t *testing.T) *testserver.Server { return testserver.NATS(t) }, fillNATS, consumeNATS},
	"RabbitMQ": {func(t *testing.T) *testserver.Server { return testserver.RabbitMQ(t) }, fillRabbitMQ, consumeRabbitMQ},
}

func fillNATS(t *testing.T, url, queue string, ids []string) func() int {
	conn, err := nats.Connect(url)
	must(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithPublishAsyncMaxPending(len(ids)))
	must(t, err)
	stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: queue, Subjects: []string{queue}})
	must(t, err)
	for _, id := range ids { // with no Nats-Msg-Id, or the stream itself would drop the copies
		_, err := js.PublishAsync(queue, []byte(id))
		must(t, err)
	}
	<-js.PublishAsyncComplete()
	source, err := stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: queue, AckWait: time.Second})
	must(t, err)
	if got := source.CachedInfo().NumPending; int(got) != len(ids) {
		t.Fatalf("the stream has %d of %d messages", got, len(ids))
	}
	return func() int {
		info, err := source.Info(t.Context())
		must(t, err)
		return int(info.NumPending) + info.NumAckPending
	}
}

func consumeNATS(ctx context.Context, url string, k *clerk) error {
	conn, err := nats.Connect(url)
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	source, err := js.Consumer(ctx, k.queue, k.queue)
	if err != nil {
		return err
	}
	c, err := consumer.New(k.guard, k.queue, func(msg jetstream.Msg) string { return string(msg.Data()) },
		func(ctx context.Context, msg jetstream.Msg) error { return k.enter(ctx, msg.Data()) }, k.options...)
	if err != nil {
		return err
	}
	return oncenats.Consume(ctx, source, c, oncenats.Workers(workers))
}

func fillRabbitMQ(t *testing.T, url, queue string, ids []string) func() int {
	conn, err := amqp.Dial(url)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	ch, err := conn.Channel()
	must(t, err)
	left := func() int {
		q, err := ch.QueueDeclare(queue, true, false, false, false, nil)
		must(t, err)
		return q.Messages
	}
	left()
	for _, id := range ids {
		must(t, ch.PublishWithContext(t.Context(), "", queue, false, false, amqp.Publishing{MessageId: id, Body: []byte(id)}))
	}
	await(t, "the queue to fill", func() bool { return left() == len(ids) })
	return left
}

func consumeRabbitMQ(ctx context.Context, url string, k *clerk) error {
	conn, err := amqp.Dial(url)
	if err != nil {
		return err
	}
	defer conn.Close()
	c, err := consumer.New(k.guard, k.queue, onceamqp.ID, func(ctx context.Context, d amqp.Delivery) error { return k.enter(ctx, d.Body) }, k.options...)
	if err != nil {
		return err
	}
	return onceamqp.Consume(ctx, conn, k.queue, c, onceamqp.Workers(workers))
}
