// Package oncenats feeds a [consumer.Consumer] from NATS JetStream, and
// acknowledges only what is done.
package oncenats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/onceward/onceward/consumer"
)

const (
	// pullTime is how long one request for messages lasts, and so how long a stop
	// can take. One that was abandoned sooner could strand a message for its AckWait.
	pullTime = time.Second
	// checkEvery is how many empty pulls pass between looks at the source. Some
	// servers meet a pull from a deleted consumer with silence.
	checkEvery = 5
	ackTime    = 5 * time.Second
	// Waiting messages are held up to maxHeld bytes. Each counts for its own, and perHeld.
	maxHeld = 64 << 20
	perHeld = 16 << 10
)

// An Option configures [Consume].
type Option func(*feed)

// Workers sets how many messages are handled at once. The default is 1.
func Workers(n int) Option { return func(f *feed) { f.workers = n } }

// Consume gives c the messages of a pull consumer until ctx ends, and then waits
// for the running handlers and returns nil. It outlasts a server's restart, and
// fails once the connection is closed or the source deleted.
//
// What fails comes back after a delay. What waits for the store, a running copy or an
// id in doubt is held and kept alive, as a long handler's message is. The source must
// have explicit acknowledgement and no MaxDeliver, and handlers must leave
// acknowledging to Consume.
func Consume(ctx context.Context, source jetstream.Consumer, c *consumer.Consumer[jetstream.Msg], opts ...Option) error {
	if source == nil || c == nil {
		return errors.New("oncenats: the source or the Consumer is nil")
	}
	f := &feed{source: source, consumer: c, workers: 1}
	for _, opt := range opts {
		opt(f)
	}
	err := f.prepare(ctx)
	if err == nil {
		err = f.run(ctx)
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("oncenats: %w", err)
	}
	return nil
}

type feed struct {
	source   jetstream.Consumer
	consumer *consumer.Consumer[jetstream.Msg]
	workers  int
	config   jetstream.ConsumerConfig

	busy    chan struct{} // has a token for each worker that runs, or that a pull may need
	running sync.WaitGroup
	held    atomic.Int64 // the bytes of waiting messages
}

func (f *feed) prepare(ctx context.Context) error {
	if f.workers <= 0 {
		return fmt.Errorf("there are %d workers, and must be at least 1", f.workers)
	}
	info, err := f.source.Info(ctx)
	if err != nil {
		return err
	}
	f.config, f.busy = info.Config, make(chan struct{}, f.workers)
	switch c := f.config; {
	case c.AckPolicy != jetstream.AckExplicitPolicy:
		return fmt.Errorf("consumer %q has the policy %v, which would acknowledge what is not done: use AckExplicitPolicy", info.Name, c.AckPolicy)
	case len(c.BackOff) > 0 && slices.Min(c.BackOff) < c.AckWait: // the server takes the difference off a Nak's delay
		return fmt.Errorf("consumer %q has the BackOff %v, which falls, and would bring a failure back with no delay: use AckWait", info.Name, c.BackOff)
	case c.MaxDeliver > 0:
		return fmt.Errorf("consumer %q has MaxDeliver %d, after which the server gives up on a message that is not done: "+
			"remove it, and have the handler return a permanent error", info.Name, c.MaxDeliver)
	}
	return nil
}

func (f *feed) run(ctx context.Context) error {
	defer f.running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop() // after a failure too, the handlers have only their grace
	for empty := 0; ; {
		free := f.reserve(ctx)
		if free == 0 {
			return nil
		}
		got, err := f.pull(ctx, free)
		for range free - got {
			<-f.busy
		}
		empty++
		if got > 0 {
			empty = 0
		}
		if err != nil || empty%checkEvery == checkEvery-1 {
			if err := f.check(ctx, err); err != nil {
				return err
			}
		}
	}
}

// reserve waits for free workers. Only so many messages are asked for, since one
// that waited here would use up its AckWait. It returns 0 once ctx has ended.
func (f *feed) reserve(ctx context.Context) (free int) {
	select {
	case f.busy <- struct{}{}:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return 0
	}
	for free = 1; free < cmp.Or(f.config.MaxRequestBatch, f.workers); free++ {
		select {
		case f.busy <- struct{}{}:
		default:
			return free
		}
	}
	return free
}

func (f *feed) pull(ctx context.Context, n int) (got int, err error) {
	batch, err := f.source.Fetch(n, jetstream.FetchMaxWait(min(pullTime, cmp.Or(f.config.MaxRequestExpires, pullTime))))
	if err != nil {
		return 0, err
	}
	for msg := range batch.Messages() {
		if ctx.Err() != nil {
			f.report(ctx, msg.Nak())
			continue
		}
		got++
		f.running.Go(func() { f.report(ctx, f.handle(ctx, msg)) })
	}
	return got, batch.Error()
}

// check returns an error if no later pull can work, and pauses after a fault.
func (f *feed) check(ctx context.Context, fault error) error {
	limited, cancel := context.WithTimeout(ctx, ackTime)
	defer cancel()
	_, err := f.source.Info(limited)
	for _, final := range []error{nats.ErrConnectionClosed, jetstream.ErrConsumerNotFound, jetstream.ErrStreamNotFound} {
		if errors.Is(err, final) {
			return err
		}
	}
	fault = cmp.Or(fault, err)
	if fault != nil && ctx.Err() == nil {
		f.consumer.Logger().WarnContext(ctx, "oncenats: no messages could be fetched", "error", fault)
		select {
		case <-time.After(pullTime):
		case <-ctx.Done():
		}
	}
	return nil
}

// handle starts with a worker reserved, and frees it.
func (f *feed) handle(ctx context.Context, msg jetstream.Msg) error {
	meta, err := msg.Metadata()
	if err != nil {
		<-f.busy
		return err
	}
	stop := f.keepAlive(ctx, msg)
	var result consumer.Result
	for attempt := int(meta.NumDelivered); ; attempt++ {
		result = f.consumer.Try(ctx, msg, attempt)
		<-f.busy
		if !result.Waiting || !f.hold(ctx, msg, result.Delay) {
			break
		}
	}
	stop()
	if !result.Ack {
		return msg.NakWithDelay(result.Delay)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), ackTime)
	defer cancel()
	return msg.DoubleAck(ctx)
}

// hold waits out a delay here, so that the server counts no delivery, and then reserves
// a worker. It reports false if too much is held, or once ctx has ended.
func (f *feed) hold(ctx context.Context, msg jetstream.Msg, delay time.Duration) bool {
	size := int64(perHeld + (&nats.Msg{Header: msg.Headers(), Data: msg.Data()}).Size())
	defer f.held.Add(-size)
	if f.held.Add(size) > maxHeld {
		return false
	}
	select {
	case <-time.After(delay):
	case <-ctx.Done():
		return false
	}
	select {
	case f.busy <- struct{}{}:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// keepAlive tells the server that msg is being worked on. Once stop has returned
// it says no more, as that would cancel the delay of a Nak.
func (f *feed) keepAlive(ctx context.Context, msg jetstream.Msg) (stop func()) {
	ticker := time.NewTicker(max(f.config.AckWait/3, time.Millisecond))
	done := make(chan struct{})
	go func() {
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				f.report(ctx, msg.InProgress())
			case <-done:
				return
			}
		}
	}()
	return func() { done <- struct{}{} }
}

// report logs an answer that did not reach the server, which then redelivers.
func (f *feed) report(ctx context.Context, err error) {
	if err != nil {
		f.consumer.Logger().WarnContext(ctx, "oncenats: the server could not be told of a message", "error", err)
	}
}
