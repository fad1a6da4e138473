package onceamqp

import (
	"context"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// originHeader gives a copy the exchange and the routing key of the first message.
	originHeader = "onceward-origin"
	// wornCount is half of a quorum queue's default delivery limit. The rest is left for
	// restarts and lost connections, which the broker counts too.
	wornCount = 10
)

// A held message is one that is delivered and not yet answered.
//
// A quorum queue counts each time that it gets a message back, by a requeue or by its
// consumer timeout, and drops it at a limit. A copy is the only way back that is free.
// Only a message that waits gets one, so that the limit catches those that always fail.
type held struct {
	*feed
	delivery amqp.Delivery
	answer   *answer
	stream   bool      // a stream redelivers nothing, so its messages never go back
	worn     bool      // it is so near the delivery limit that restarts in an outage could use it up
	renewBy  time.Time // well before the consumer timeout
	failing  time.Time // since when only the handler has kept it from being done
}

func (f *feed) hold(d amqp.Delivery) *held {
	now := time.Now()
	h := &held{feed: f, answer: &answer{broker: d.Acknowledger, tag: d.DeliveryTag}, renewBy: now.Add(f.timeout / 2), failing: now}
	_, h.stream = streamOffset(d)
	count, _ := d.Headers[countHeader].(int64)
	h.worn = count >= wornCount
	if origin, ok := d.Headers[originHeader].(amqp.Table); ok && d.Exchange == "" {
		d.Exchange, _ = origin["exchange"].(string)
		d.RoutingKey, _ = origin["routing-key"].(string)
		h.answer.rekeyed = d.RoutingKey != f.queue
	}
	delete(d.Headers, originHeader)
	d.Acknowledger = h.answer
	h.delivery = d
	return h
}

// handle starts with a worker reserved, and tries again for as long as live lasts.
func (h *held) handle(ctx, live context.Context) {
	for attempt := 1; ; attempt++ {
		result := h.consumer.Try(ctx, h.delivery, attempt)
		<-h.busy
		if result.Ack {
			h.report(ctx, h.answer.ack())
			return
		}
		if !h.stream && !h.alwaysRequeue {
			result.Delay = min(result.Delay, time.Until(h.renewBy))
		}
		select {
		case <-time.After(result.Delay):
		case <-live.Done():
			return
		}
		if h.giveBack(live, result.Waiting) || !h.reserve(live) {
			return
		}
	}
}

// giveBack returns the message to its queue if it is time to, and reports whether it did.
func (h *held) giveBack(ctx context.Context, waiting bool) bool {
	if h.stream {
		return false
	}
	overdue := !h.alwaysRequeue && time.Now().After(h.renewBy)
	// With no copy, a requeue when it is overdue costs no more than the timeout would.
	requeue := overdue
	if waiting && !h.alwaysRequeue {
		h.failing = time.Now()
		if (overdue || h.worn) && h.renew(ctx) {
			return true
		}
	} else if time.Since(h.failing) >= h.requeueAfter {
		requeue = true
	}
	if requeue {
		h.report(ctx, h.answer.nack(true))
	}
	return requeue
}

// renew replaces the message by a copy at the end of its queue, and reports whether
// it did. A crash between the two steps leaves both, which have one id.
func (h *held) renew(ctx context.Context) bool {
	msg := copyOf(h.delivery)
	msg.Headers[originHeader] = amqp.Table{"exchange": h.delivery.Exchange, "routing-key": h.delivery.RoutingKey}
	// A stop waits for the confirmation, or it too would leave both.
	if err := publish(context.WithoutCancel(ctx), h.conn, "", h.queue, msg); err != nil {
		h.consumer.Logger().ErrorContext(ctx, "onceamqp: a message could not be copied to the end of its queue, so a delivery limit may drop it", "error", err)
		return false
	}
	h.report(ctx, h.answer.ack())
	return true
}
