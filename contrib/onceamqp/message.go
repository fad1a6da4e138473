package onceamqp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	offsetHeader = "x-stream-offset"
	countHeader  = "x-delivery-count"
	queueTag     = "onceward, from a queue" // where an offset can only have come along from some stream
	maxName      = 255                      // of a queue, a key or an id; at a longer one, the client closes the connection
	maxCause     = 1 << 10
	confirmTime  = 30 * time.Second
)

// ID returns the publisher's message id, or else a stream's name and the message's
// offset in it. A message in a queue has no place, so without a message id it has no id.
// A stream is known by the x-stream-offset in [Args].
func ID(d amqp.Delivery) string {
	if offset, ok := streamOffset(d); ok && d.MessageId == "" && d.ConsumerTag != queueTag {
		return fmt.Sprintf("%s/%d", d.ConsumerTag, offset)
	}
	return d.MessageId
}

func streamOffset(d amqp.Delivery) (int64, bool) {
	offset, ok := d.Headers[offsetHeader].(int64)
	return offset, ok
}

// PublishTo returns a function for consumer.DeadLetter that publishes to an exchange,
// and fails unless a queue has confirmed the message. With the exchange "", the key is
// a queue's name. It adds the headers onceward-error, onceward-exchange and
// onceward-routing-key.
//
// Give it a connection of its own: a broker that is short of memory or disk stops
// reading from those that publish, acknowledgements included.
func PublishTo(conn *amqp.Connection, exchange, key string) func(context.Context, amqp.Delivery, error) error {
	return func(ctx context.Context, d amqp.Delivery, cause error) error {
		if conn == nil {
			return errors.New("onceamqp: the connection for dead letters is nil")
		}
		if len(exchange) > maxName || len(key) > maxName {
			return fmt.Errorf("onceamqp: the exchange or the key for dead letters is over %d bytes", maxName)
		}
		return publish(ctx, conn, exchange, key, deadLetter(d, cause))
	}
}

// publish returns nil once a queue has confirmed msg.
func publish(ctx context.Context, conn *amqp.Connection, exchange, key string, msg amqp.Publishing) error {
	ctx, cancel := context.WithTimeout(ctx, confirmTime)
	defer cancel()
	// The client's calls heed no context. They end when the broker answers, or with the connection.
	result := make(chan error, 1)
	go func() { result <- send(ctx, conn, exchange, key, msg) }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return fmt.Errorf("the broker did not confirm it: %w", ctx.Err())
	}
}

func send(ctx context.Context, conn *amqp.Connection, exchange, key string, msg amqp.Publishing) error {
	ch, err := conn.Channel() // its own, so that a return or a channel error is about this message
	if err != nil {
		return err
	}
	defer func() { _ = ch.Close() }()
	returned, closed := ch.NotifyReturn(make(chan amqp.Return, 1)), ch.NotifyClose(make(chan *amqp.Error, 1))
	if err := ch.Confirm(false); err != nil {
		return err
	}
	confirmation, err := ch.PublishWithDeferredConfirmWithContext(ctx, exchange, key, true, false, msg)
	if err != nil {
		return err
	}
	confirmed, err := confirmation.WaitContext(ctx)
	switch {
	case err != nil:
		return err
	case len(closed) > 0:
		return <-closed
	case !confirmed:
		return errors.New("the broker refused it")
	case len(returned) > 0: // a return comes before its confirmation
		return fmt.Errorf("no queue takes the key %q of exchange %q", key, exchange)
	}
	return nil
}

// deadLetter is persistent, and does not expire.
func deadLetter(d amqp.Delivery, cause error) amqp.Publishing {
	msg, text := copyOf(d), cause.Error()
	msg.DeliveryMode, msg.Expiration = amqp.Persistent, ""
	if id := ID(d); len(id) <= maxName { // a stream's long name and an offset may not fit
		msg.MessageId = id
	}
	msg.Headers["onceward-error"] = strings.ToValidUTF8(text[:min(len(text), maxCause)], "")
	msg.Headers["onceward-exchange"], msg.Headers["onceward-routing-key"] = d.Exchange, d.RoutingKey
	return msg
}

// copyOf leaves out the user id, which the broker would check against ours, and the
// headers that route a message, give its place or count its deliveries.
func copyOf(d amqp.Delivery) amqp.Publishing {
	headers := amqp.Table{}
	maps.Copy(headers, d.Headers)
	delete(headers, "CC")
	delete(headers, offsetHeader)
	delete(headers, countHeader)
	return amqp.Publishing{
		Headers: headers, Body: d.Body, DeliveryMode: d.DeliveryMode, MessageId: d.MessageId, Expiration: d.Expiration,
		ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, Priority: d.Priority,
		CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Timestamp: d.Timestamp, Type: d.Type, AppId: d.AppId,
	}
}

// Reject is a function for consumer.DeadLetter that leaves the message to its queue's
// dead-letter exchange. If the queue has none, the broker drops the message, and
// no client can tell. A stream never has one, so there Reject fails. It also fails for
// a copy (see [ConsumerTimeout]) that has lost its routing key.
func Reject(_ context.Context, d amqp.Delivery, _ error) error {
	if _, fromStream := streamOffset(d); fromStream {
		return errors.New("onceamqp: a stream has no dead-letter exchange: use PublishTo")
	}
	return d.Reject(false)
}
