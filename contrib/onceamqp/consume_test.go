package onceamqp_test

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/onceward/onceward/consumer"
	"github.com/onceward/onceward/contrib/onceamqp"
	"github.com/onceward/onceward/internal/testserver"
)

func testExample(r *rig) {
	out, err := exec.CommandContext(r.Context(), "go", "run", "./example", "-url", r.server.URL).CombinedOutput()
	const want = "handled order-1\nhandled order-2\nskipped order-1\nskipped order-2\nskipped order-1\nhandled order-3\n3 duplicates\n"
	if err != nil || string(out) != want {
		r.Fatalf("got %v and:\n%swant:\n%s", err, out, want)
	}
}

func testDuplicates(r *rig) {
	r.publish("1", "2", "1", "2", "1", "3")
	c := r.consumer(succeed)
	s := r.start(nil, c, onceamqp.Prefetch(2))
	r.wantCalls("1", "2", "3")
	s.stop()
	if got := c.Duplicates(); got != 3 {
		r.Errorf("counted %d duplicates, want 3", got)
	}
	r.wantLeft()
}

func testAcksOnlyWhatIsDone(r *rig) {
	r.publish("1", "2", "2", "3")
	s := r.start(nil, r.consumer(func(_ context.Context, d amqp.Delivery) error {
		if d.MessageId == "2" {
			return errLater
		}
		return nil
	}, consumer.Backoff(time.Hour, time.Hour)))
	r.wantCalls("1", "2", "2", "3")
	s.stop()
	r.wantLeft("2", "2")
}

func testRetriesInPlace(r *rig) {
	var opts []onceamqp.Option
	if r.kind == "stream" { // it must not be requeued even so
		opts = append(opts, onceamqp.RequeueAfter(0))
	}
	r.publish("1")
	var tries atomic.Int32
	s := r.start(nil, r.consumer(func(context.Context, amqp.Delivery) error {
		if tries.Add(1) < 5 {
			return errLater
		}
		return nil
	}), opts...)
	calls := r.awaitCalls(5)
	s.stop()
	r.wantSpaced(calls)
	if calls[4].Redelivered {
		r.Error("the message was requeued")
	}
	r.wantLeft()
}

func testRequeues(r *rig) {
	for _, after := range []time.Duration{0, 100 * time.Millisecond} {
		r.calls = nil
		r.publish("1")
		s := r.start(nil, r.consumer(fail(errLater)), onceamqp.RequeueAfter(after))
		r.await("a fourth delivery", func() bool {
			calls := r.awaitCalls(1)
			return calls[len(calls)-1].DeliveryTag >= 4
		})
		s.stop()
		r.wantSpaced(r.calls)
		r.wantLeft("1")
	}
}

func testDeliveryLimit(r *rig) {
	dead := r.declare(".dead", "classic", amqp.Table{})
	r.queue = r.declare(".limited", r.kind, amqp.Table{"x-delivery-limit": 2, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead})
	r.publish("1")
	s := r.start(nil, r.consumer(fail(errLater)), onceamqp.RequeueAfter(0))
	r.take(dead)
	s.stop()
	r.wantCalls("1", "1", "1")
}

func testCopyRunningElsewhere(r *rig) {
	first, elsewhere := make(gate), make(chan error, 1)
	other := r.consumer(first.handle)
	go func() { elsewhere <- other.Handle(r.Context(), amqp.Delivery{MessageId: "1"}) }()
	r.awaitCalls(1)

	tries := make(chan call, 1<<16)
	id := func(d amqp.Delivery) string {
		tries <- call{d, time.Now()}
		return d.MessageId
	}
	var handled atomic.Int32
	c, err := consumer.New(r.guard, "orders", id, func(context.Context, amqp.Delivery) error {
		handled.Add(1)
		return nil
	}, consumer.Backoff(2*leastDelay, 4*leastDelay))
	r.check(err)
	r.publish("1")
	s := r.start(nil, c, onceamqp.RequeueAfter(0))
	r.await("the copy to come back", func() bool { return len(tries) >= 3 })
	calls := []call{<-tries, <-tries, <-tries}
	r.wantSpaced(calls)
	if handled.Load() != 0 || calls[2].Redelivered {
		r.Fatalf("the copy ran %d times, and Redelivered is %v", handled.Load(), calls[2].Redelivered)
	}

	first <- errLater
	if err := <-elsewhere; !errors.Is(err, errLater) {
		r.Fatalf("the first copy gave %v", err)
	}
	r.await("the copy to run", func() bool { return handled.Load() == 1 })
	s.stop()
	r.wantLeft()
}

func testHandlersOwnAnswers(r *rig) {
	r.publish("1")
	s := r.start(nil, r.consumer(func(_ context.Context, d amqp.Delivery) error {
		return errors.Join(d.Ack(true), d.Nack(true, true), d.Reject(true), errLater)
	}))
	calls := r.awaitCalls(3)
	s.stop()
	if calls[2].Redelivered {
		r.Error("the handler requeued its message")
	}
	r.wantLeft("1")
}

// A second subscriber works through many delays while the first handler runs.
func testLongHandler(r *rig) {
	r.publish("long")
	long := make(gate)
	first := r.start(nil, r.consumer(long.handle, consumer.Grace(0)), onceamqp.Prefetch(1), onceamqp.RequeueAfter(0))
	r.awaitCalls(1)
	r.publish("clock")
	second := r.start(nil, r.consumer(fail(errLater)))
	r.awaitCalls(10)
	second.stop()
	close(long)
	r.await("the next message", func() bool {
		calls := r.awaitCalls(1)
		return calls[len(calls)-1].Redelivered
	})
	first.stop()
	for _, c := range r.calls[1:] {
		if c.MessageId == "long" {
			r.Fatal("the long message ran again")
		}
	}
	r.wantLeft()
}

func testWorkersAndPrefetch(r *rig) {
	r.publish("1", "2", "3", "4", "5", "6", "7", "8")
	g := make(gate)
	s := r.start(nil, r.consumer(g.handle), onceamqp.Workers(3), onceamqp.Prefetch(5))
	r.awaitCalls(3)
	r.await("five to be held", func() bool { return r.inspect().Messages == 3 })
	if got := len(r.awaitCalls(3)); got != 3 {
		r.Errorf("%d handlers run at once, want 3", got)
	}
	close(g)
	r.awaitCalls(8)
	s.stop()
	r.wantLeft()
}

func testStreamOffsets(r *rig) {
	r.publish("", "own")
	r.send(r.queue, amqp.Publishing{Headers: amqp.Table{"x-stream-offset": int64(0)}}) // as if from another stream
	c := r.consumer(succeed)
	s := r.start(nil, c)
	r.awaitCalls(3)
	s.stop()
	r.publish("")
	s = r.start(nil, c)
	r.wantCalls(r.queue+"/0", "own", r.queue+"/2", r.queue+"/3")
	s.stop()
}

func testStop(r *rig) {
	r.publish("1", "2", "3")
	g := make(gate)
	s := r.start(nil, r.consumer(g.handle))
	r.awaitCalls(1)
	s.cancel()
	r.inspect() // time enough for a Consume that does not wait to close its channel
	close(g)
	r.check(s.wait())
	r.wantCalls("1")
	r.wantLeft("2", "3")
}

func testGrace(r *rig) {
	r.publish("1", "2")
	s := r.start(nil, r.consumer(make(gate).handle, consumer.Grace(50*time.Millisecond)))
	r.awaitCalls(1)
	s.stop()
	r.wantCalls("1")
	r.wantLeft("1", "2")
}

func testLostConnection(r *rig) {
	relay := testserver.StartRelay(r, r.server.Addr)
	for _, ids := range [][]string{{"1"}, {"2", "waiting"}} {
		r.calls = nil
		r.publish(ids...)
		g, conn := make(gate), r.dial(relay.Via(r.server.URL))
		c := r.consumer(g.handle, consumer.Grace(0))
		s := r.start(conn, c)
		r.awaitCalls(1)
		relay.Cut()
		r.await("the loss to show", func() bool { return conn.IsClosed() && r.inspect().Messages == len(ids) })
		close(g)
		if err, ok := errors.AsType[*amqp.Error](s.wait()); !ok || err == nil {
			r.Fatal("Consume did not return the connection's error")
		}
		r.wantCalls(ids[0])

		s = r.start(nil, c)
		r.await("the redelivery to be a duplicate", func() bool { return c.Duplicates() == 1 })
		r.wantCalls(ids...)
		s.stop()
		r.wantLeft()
	}
	r.awaitLog("the broker could not be told", 2)
}

func testClosedConnection(r *rig) {
	r.publish("1")
	conn, c := r.dial(r.server.URL), r.consumer(fail(errLater))
	s := r.start(conn, c)
	r.awaitCalls(2)
	r.check(conn.Close())
	for _, err := range []error{s.wait(), r.start(conn, c).wait()} {
		if !errors.Is(err, amqp.ErrClosed) {
			r.Errorf("got %v, want %v", err, amqp.ErrClosed)
		}
	}
	r.wantLeft("1")
}

func testDeletedQueue(r *rig) {
	r.publish("1")
	c := r.consumer(fail(errLater))
	s := r.start(nil, c)
	r.awaitCalls(1)
	_, err := r.ch.QueueDelete(r.queue, false, false, false)
	r.check(err)
	r.wantError(s.wait(), "the broker ended the subscription")
	r.wantError(r.start(nil, c).wait(), "NOT_FOUND")
}

func testRefusals(r *rig) {
	ctx, cancel := context.WithCancel(r.Context())
	cancel() // so that what is wrongly accepted returns nil
	c := r.consumer(succeed)
	recovering, err := amqp.DialConfig(r.server.URL, amqp.Config{Recovery: &amqp.Recovery{}})
	r.check(err)
	defer func() { _ = recovering.Close() }()
	r.wantError(onceamqp.Consume(ctx, recovering, r.queue, c), "dial without Recovery")
	r.wantError(onceamqp.Consume(ctx, nil, r.queue, c), "is nil")
	r.wantError(onceamqp.Consume(ctx, r.conn, r.queue, nil), "is nil")
	r.wantError(onceamqp.Consume(ctx, r.conn, "", c), "the name has 0 bytes")
	r.wantError(onceamqp.Consume(ctx, r.conn, strings.Repeat("q", 256), c), "the name has 256 bytes")
	for text, opts := range map[string][]onceamqp.Option{
		"0 workers":                     {onceamqp.Workers(0)},
		"prefetch of -1":                {onceamqp.Prefetch(-1)},
		"prefetch of 65536":             {onceamqp.Prefetch(65536)},
		"4 workers and a prefetch of 3": {onceamqp.Workers(4), onceamqp.Prefetch(3)},
		"RequeueAfter is -1s":           {onceamqp.RequeueAfter(-time.Second)},
		"ConsumerTimeout is 0s":         {onceamqp.ConsumerTimeout(0)},
		"not supported":                 {onceamqp.Args(amqp.Table{"x-priority": struct{}{}})},
		"x-priority":                    {onceamqp.Args(amqp.Table{"x-priority": "high"})},
	} {
		r.wantError(onceamqp.Consume(ctx, r.conn, r.queue, c, opts...), text)
	}
	r.check(onceamqp.Consume(ctx, r.conn, r.queue, c))
}
