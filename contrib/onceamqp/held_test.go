package onceamqp_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/consumer"
	"github.com/onceward/onceward/contrib/onceamqp"
)

// pastTheLimit is more deliveries than RabbitMQ 4 allows a quorum queue by default.
const pastTheLimit = 25

// A link is the way to a store, which can be cut.
type link struct {
	onceward.Store
	cut atomic.Bool
}

func (l *link) Swap(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
	if l.cut.Load() {
		return onceward.Record{}, onceward.NotDone(errors.New("connection refused"))
	}
	return l.Store.Swap(ctx, old, rec)
}

// A watched Consumer keeps count of the tries that do not reach its handler too.
type watched struct {
	*consumer.Consumer[amqp.Delivery]
	tries, redelivered atomic.Int32
	tag                atomic.Uint64 // of the latest try
	handled            chan amqp.Delivery
}

func (r *rig) watch(opts ...consumer.Option) *watched {
	r.Helper()
	w := &watched{handled: make(chan amqp.Delivery, 10)}
	id := func(d amqp.Delivery) string {
		if d.Redelivered {
			w.redelivered.Add(1)
		}
		w.tag.Store(d.DeliveryTag)
		w.tries.Add(1)
		return d.MessageId
	}
	var err error
	w.Consumer, err = consumer.New(r.guard, "orders", id, func(_ context.Context, d amqp.Delivery) error {
		w.handled <- d
		return nil
	}, append(opts, consumer.Backoff(leastDelay, leastDelay))...)
	r.check(err)
	return w
}

// finish waits for the only message to be handled, and stops.
func (w *watched) finish(s *session) amqp.Delivery {
	s.r.Helper()
	s.r.await("the message to be handled", func() bool { return len(w.handled) > 0 })
	s.stop()
	s.r.wantLeft()
	return <-w.handled
}

func testWaitingSpendsNoDelivery(r *rig) {
	elsewhere, err := r.guard.Begin(r.Context(), "orders", "1")
	r.check(err)
	r.publish("1")
	w := r.watch(consumer.OnDoubt(onceward.Hold))
	s := r.start(nil, w.Consumer, onceamqp.RequeueAfter(0))
	outlast := func(what string) {
		r.Helper()
		enough := w.tries.Load() + pastTheLimit
		r.await(what, func() bool { return w.tries.Load() >= enough || w.redelivered.Load() > 0 })
		if w.redelivered.Load() > 0 {
			r.Fatalf("the message was requeued for %s", what)
		}
	}
	outlast("a running copy")
	elsewhere.Doubt("a crash")
	outlast("an id in doubt")
	r.store.cut.Store(true)
	outlast("an outage")
	r.store.cut.Store(false)
	doubted, err := r.guard.Get(r.Context(), "orders", "1")
	r.check(err)
	r.check(r.guard.Resolve(r.Context(), doubted, onceward.DidNotHappen()))
	w.finish(s)
}

func testOutageOutlastsTheConsumerTimeout(r *rig) {
	if testing.Short() {
		r.Skip("it waits for the broker's timeout")
	}
	const timeout = 4 * time.Second
	r.queue = r.declare(".impatient", r.kind, amqp.Table{"x-consumer-timeout": timeout.Milliseconds()})
	r.store.cut.Store(true)
	r.publish("1")
	w, began := r.watch(), time.Now()
	s := r.start(nil, w.Consumer, onceamqp.ConsumerTimeout(timeout/20)) // the margin is for a slow machine
	r.await("the outage to end", func() bool { return time.Since(began) > timeout+time.Second })
	r.store.cut.Store(false)
	w.finish(s)
	if w.redelivered.Load() > 0 {
		r.Error("the broker counted a delivery")
	}
}

func testFailuresReachTheDefaultLimit(r *rig) { r.wantPoisonCaught(onceamqp.RequeueAfter(0)) }

func testOverdueFailuresReachTheDefaultLimit(r *rig) {
	r.wantPoisonCaught(onceamqp.ConsumerTimeout(time.Millisecond))
}

func (r *rig) wantPoisonCaught(opt onceamqp.Option) {
	dead := r.declare(".dead", "classic", amqp.Table{})
	r.queue = r.declare(".safe", r.kind, amqp.Table{
		"x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead, "x-dead-letter-strategy": "at-least-once", "x-overflow": "reject-publish",
	})
	r.publish("1")
	s := r.start(nil, r.consumer(fail(errLater)), opt)
	if d := r.take(dead); d.Headers["x-first-death-reason"] != "delivery_limit" {
		r.Errorf("the dead letter has %v", d.Headers)
	}
	s.stop()
}

func testNoDeliveryLimit(r *rig) {
	r.queue = r.declare(".unlimited", r.kind, amqp.Table{"x-delivery-limit": -1})
	r.publish("1")
	s := r.start(nil, r.consumer(fail(errLater)), onceamqp.RequeueAfter(0))
	r.awaitCalls(pastTheLimit)
	s.stop()
	r.wantLeft("1")
}

func testRestartsNeverReachTheDefaultLimit(r *rig) {
	r.store.cut.Store(true)
	r.publish("1")
	for range pastTheLimit {
		w := r.watch()
		s := r.start(nil, w.Consumer)
		r.await("a second try", func() bool { return w.tries.Load() >= 2 })
		s.stop()
	}
	r.wantLeft("1")
}

func testAlwaysRequeue(r *rig) {
	dead := r.declare(".dead", "classic", amqp.Table{})
	r.queue = r.declare(".limited", r.kind, amqp.Table{"x-delivery-limit": 20, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead})
	r.store.cut.Store(true)
	r.publish("1")
	s := r.start(nil, r.watch().Consumer, onceamqp.RequeueAfter(0), onceamqp.AlwaysRequeue())
	if d := r.take(dead); d.Headers["x-first-death-reason"] != "delivery_limit" {
		r.Errorf("the dead letter has %v", d.Headers)
	}
	s.stop()
}

func testCopyKeepsItsOrigin(r *rig) {
	key := r.queue + ".key"
	r.check(r.ch.QueueBind(r.queue, key, "amq.direct", false, nil))
	r.store.cut.Store(true)
	r.check(r.ch.Publish("amq.direct", key, true, false, amqp.Publishing{
		MessageId: "1", Body: []byte("tea"), Headers: amqp.Table{"own": "kept"}, DeliveryMode: amqp.Persistent, Expiration: "600000",
	}))
	w := r.watch()
	s := r.start(nil, w.Consumer, onceamqp.ConsumerTimeout(time.Millisecond))
	r.await("a copy of a copy", func() bool { return w.tag.Load() >= 3 })
	r.store.cut.Store(false)
	d := w.finish(s)
	if d.Exchange != "amq.direct" || d.RoutingKey != key || string(d.Body) != "tea" || len(d.Headers) != 1 || d.Headers["own"] != "kept" ||
		d.DeliveryMode != amqp.Persistent || d.Expiration != "600000" || d.Redelivered {
		r.Errorf("the handler got %+v", d)
	}
	r.wantError(onceamqp.Reject(r.Context(), d, errNever), "use PublishTo")
}

func testRefusedCopy(r *rig) {
	r.queue = r.declare(".full", r.kind, amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	r.store.cut.Store(true)
	r.publish("1")
	var tried atomic.Bool
	next := make(gate)
	c, err := consumer.New(r.guard, "orders", func(d amqp.Delivery) string {
		tried.Store(true)
		<-next
		return d.MessageId
	}, succeed)
	r.check(err)
	s := r.start(nil, c, onceamqp.Prefetch(1), onceamqp.ConsumerTimeout(time.Millisecond))
	r.await("the first try", tried.Load)
	r.publish("2")
	close(next)
	r.awaitLog("could not be copied", 1)
	s.stop()
	r.wantLeft("1", "2")
}
