// Package onceamqp feeds a [consumer.Consumer] from RabbitMQ, and acknowledges
// only what is done.
package onceamqp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/onceward/onceward/consumer"
)

// An Option configures [Consume].
type Option func(*feed)

// Workers sets how many messages are handled at once. The default is 1.
func Workers(n int) Option { return func(f *feed) { f.workers = n } }

// Prefetch sets how many messages are held: running, waiting for a worker, or
// waiting to be tried again. The default, or 0, is 32 more than the workers.
func Prefetch(n int) Option { return func(f *feed) { f.prefetch = n } }

// RequeueAfter sets how long a message whose handler fails is retried in this process
// before it goes back to its queue. The default is a minute. A message that waits for
// the store, a running copy or an id in doubt is not requeued.
//
// Each requeue counts towards a quorum queue's delivery limit, past which the broker
// drops the message unless the queue has a dead-letter exchange.
func RequeueAfter(d time.Duration) Option { return func(f *feed) { f.requeueAfter = d } }

// ConsumerTimeout tells Consume the broker's consumer_timeout, which no client can
// read. After half of it, a message that waits is replaced by a copy at the end of its
// queue, and one that fails is requeued. The default is the broker's own, 30 minutes.
func ConsumerTimeout(d time.Duration) Option { return func(f *feed) { f.timeout = d } }

// AlwaysRequeue requeues whatever is not done after [RequeueAfter], and never makes a
// copy. An outage can then use up a quorum queue's delivery limit, past which the broker
// drops the message unless the queue has a dead-letter exchange.
func AlwaysRequeue() Option { return func(f *feed) { f.alwaysRequeue = true } }

// Args sets the arguments of the subscription, such as x-priority or x-stream-offset.
func Args(args amqp.Table) Option { return func(f *feed) { f.args = args } }

// Consume gives c the messages of a queue until ctx ends, and then waits for the
// running handlers and returns nil. It uses a channel of its own. If that or the
// connection is lost, the running handlers go on, so that their redeliveries are
// duplicates. It then returns an error, and is safe to call again.
//
// RabbitMQ would redeliver at once, so what fails, or is running elsewhere, is held
// and tried again after a delay. The handler's result decides that: its own calls to
// acknowledge or requeue do nothing.
func Consume(ctx context.Context, conn *amqp.Connection, queue string, c *consumer.Consumer[amqp.Delivery], opts ...Option) error {
	f := &feed{conn: conn, queue: queue, consumer: c, workers: 1, requeueAfter: time.Minute, timeout: 30 * time.Minute}
	for _, opt := range opts {
		opt(f)
	}
	if f.prefetch == 0 {
		f.prefetch = f.workers + 32
	}
	var err error
	switch {
	case conn == nil || c == nil:
		err = errors.New("the connection or the Consumer is nil")
	case queue == "" || len(queue) > maxName:
		err = fmt.Errorf("the name has %d bytes, and needs 1 to %d", len(queue), maxName)
	case conn.IsRecoveryEnabled():
		err = errors.New("the connection recovers by itself, after which a late acknowledgement could hit another message: " +
			"dial without Recovery, and dial again when Consume fails")
	case f.workers <= 0 || f.prefetch < f.workers || f.prefetch > math.MaxUint16:
		err = fmt.Errorf("there are %d workers and a prefetch of %d, and must be 1 <= workers <= prefetch <= 65535", f.workers, f.prefetch)
	case f.requeueAfter < 0:
		err = fmt.Errorf("RequeueAfter is %v, and must not be negative", f.requeueAfter)
	case f.timeout <= 0:
		err = fmt.Errorf("ConsumerTimeout is %v, and must be above zero", f.timeout)
	default:
		err = f.run(ctx)
	}
	if err != nil {
		return fmt.Errorf("onceamqp: queue %q: %w", queue, err)
	}
	return nil
}

type feed struct {
	conn              *amqp.Connection
	queue             string
	consumer          *consumer.Consumer[amqp.Delivery]
	workers, prefetch int
	requeueAfter      time.Duration
	timeout           time.Duration
	alwaysRequeue     bool
	args              amqp.Table

	busy chan struct{} // has a token for each running handler
}

func (f *feed) run(ctx context.Context) error {
	ch, err := f.conn.Channel()
	if err != nil {
		return err
	}
	defer func() { _ = ch.Close() }() // this requeues what is not acknowledged
	closed := ch.NotifyClose(make(chan *amqp.Error, 1))
	if err := ch.Qos(f.prefetch, 0, false); err != nil {
		return err
	}
	// A stream's name is the tag, so that ID can tell one stream's offsets from another's.
	tag := queueTag
	if f.args[offsetHeader] != nil {
		tag = f.queue
	}
	deliveries, err := ch.Consume(f.queue, tag, false, false, false, false, f.args)
	if err != nil {
		return err
	}

	var held sync.WaitGroup
	defer held.Wait()
	// A handler that outlasts the broker's consumer_timeout loses the channel each
	// time. Cancelled for that, it would never finish: so handlers get ctx, not live.
	live, stop := context.WithCancel(ctx)
	defer stop()
	f.busy = make(chan struct{}, f.workers)
	for {
		select {
		case <-ctx.Done():
			return nil
		case d, ok := <-deliveries:
			switch {
			case ok && !f.reserve(ctx): // here, so that messages start in order
				return nil
			case ch.IsClosed():
				return cmp.Or(<-closed, amqp.ErrClosed)
			case !ok:
				return errors.New("the broker ended the subscription, as it does when a queue is deleted")
			}
			held.Go(func() { f.hold(d).handle(ctx, live) })
		}
	}
}

func (f *feed) reserve(ctx context.Context) bool {
	select {
	case f.busy <- struct{}{}:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// report logs an answer that did not reach the broker, which then redelivers.
func (f *feed) report(ctx context.Context, err error) {
	if err != nil {
		f.consumer.Logger().WarnContext(ctx, "onceamqp: the broker could not be told of a message", "error", err)
	}
}
