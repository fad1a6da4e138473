package onceamqp_test

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/consumer"
	"github.com/onceward/onceward/contrib/onceamqp"
	"github.com/onceward/onceward/internal/testserver"
)

// deadQueue declares a queue, and returns the option that publishes to it.
func (r *rig) deadQueue() (string, consumer.Option) {
	r.Helper()
	dead := r.declare(".dead", "classic", amqp.Table{})
	return dead, consumer.DeadLetter(onceamqp.PublishTo(r.dial(r.server.URL), "", dead))
}

func misbehave(_ context.Context, d amqp.Delivery) error {
	switch d.MessageId {
	case "good":
		return nil
	case "panics":
		panic("boom")
	}
	return errNever
}

func testPublishTo(r *rig) {
	dead, option := r.deadQueue()
	noID, cause := "", "has no id"
	if r.kind == "stream" {
		noID, cause = r.queue+"/2", "never"
	}
	r.publish("bad", "panics", "", "good")
	s := r.start(nil, r.consumer(misbehave, option))
	for _, want := range [][2]string{{"bad", "never"}, {"panics", "panic: boom"}, {noID, cause}} {
		d := r.take(dead)
		text, _ := d.Headers["onceward-error"].(string)
		if d.MessageId != want[0] || !strings.Contains(text, want[1]) || d.Headers["x-stream-offset"] != nil {
			r.Errorf("got the dead letter %q with %v, want %q", d.MessageId, d.Headers, want)
		}
	}
	r.awaitGood()
	s.stop()
	r.wantLeft()
}

func (r *rig) awaitGood() {
	r.Helper()
	r.await("the good message", func() bool {
		calls := r.awaitCalls(1)
		return calls[len(calls)-1].MessageId == "good"
	})
}

func testDeadLetterContents(r *rig) {
	dead, option := r.deadQueue()
	sent := amqp.Publishing{
		MessageId: "1", Body: []byte("body"), Headers: amqp.Table{"own": "kept", "CC": []any{r.queue}},
		ContentType: "text/plain", ContentEncoding: "identity", Priority: 3, CorrelationId: "c", ReplyTo: "r",
		Timestamp: time.Unix(1e9, 0), Type: "order", AppId: "shop", UserId: "guest", Expiration: "600000",
	}
	r.send(r.queue, sent)
	huge := onceward.Permanent(errors.New(strings.Repeat("€", 100_000))) // more than a frame holds
	s := r.start(nil, r.consumer(fail(huge), option))
	got := r.take(dead)
	s.stop()
	want := amqp.Delivery{
		MessageId: "1", Body: sent.Body, DeliveryMode: amqp.Persistent,
		Headers: amqp.Table{
			"own": "kept", "onceward-error": strings.Repeat("€", 341), "onceward-exchange": "", "onceward-routing-key": r.queue,
		},
		ContentType: "text/plain", ContentEncoding: "identity", Priority: 3, CorrelationId: "c", ReplyTo: "r",
		Timestamp: sent.Timestamp, Type: "order", AppId: "shop", RoutingKey: dead, DeliveryTag: 1,
	}
	got.Acknowledger = nil
	if !reflect.DeepEqual(got, want) {
		r.Errorf("got %+v\nwant %+v", got, want)
	}
	r.wantLeft()
}

func testLongStreamName(r *rig) {
	dead, option := r.deadQueue()
	d := amqp.Delivery{ConsumerTag: strings.Repeat("s", 255), Headers: amqp.Table{"x-stream-offset": int64(7)}, Body: []byte("body")}
	r.check(r.consumer(fail(errNever), option).Handle(r.Context(), d))
	if got := r.take(dead); got.MessageId != "" || string(got.Body) != "body" {
		r.Errorf("got %+v", got)
	}
}

func testSentBack(r *rig) {
	dead, option := r.deadQueue()
	var fixed atomic.Bool
	r.publish("1")
	s := r.start(nil, r.consumer(func(context.Context, amqp.Delivery) error {
		if fixed.Load() {
			return nil
		}
		return errNever
	}, option))
	d := r.take(dead)
	fixed.Store(true)
	origin, _ := d.Headers["onceward-routing-key"].(string)
	r.send(origin, amqp.Publishing{MessageId: d.MessageId, Headers: d.Headers, Body: d.Body})
	r.wantCalls("1", "1")
	s.stop()
	r.wantLeft()
}

func testReject(r *rig) {
	dead := r.declare(".dead", "classic", amqp.Table{})
	r.queue = r.declare(".rejecting", r.kind, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead})
	r.publish("bad", "panics", "")
	s := r.start(nil, r.consumer(misbehave, consumer.DeadLetter(onceamqp.Reject)))
	for _, want := range []string{"bad", "panics", ""} {
		if d := r.take(dead); d.MessageId != want || d.Headers["x-first-death-reason"] != "rejected" {
			r.Errorf("got the dead letter %q with %v, want %q", d.MessageId, d.Headers, want)
		}
	}
	r.publish("good") // the channel is still open
	r.awaitGood()
	s.stop()
	r.wantLeft()
}

func testRejectInStream(r *rig) {
	r.publish("bad")
	s := r.start(nil, r.consumer(misbehave, consumer.DeadLetter(onceamqp.Reject)))
	r.awaitLog("a stream has no dead-letter exchange", 2)
	s.stop()
}

func testNeverDropped(r *rig) {
	full := r.declare(".full", "classic", amqp.Table{"x-max-length": 0, "x-overflow": "reject-publish"})
	closed := r.dial(r.server.URL)
	r.check(closed.Close())
	for cause, send := range map[string]func(context.Context, amqp.Delivery, error) error{
		`error=never`:           nil,
		"no queue takes":        onceamqp.PublishTo(r.conn, "amq.direct", "nobody"),
		"NOT_FOUND":             onceamqp.PublishTo(r.conn, "missing", ""),
		"the broker refused it": onceamqp.PublishTo(r.conn, "", full),
		"is not open":           onceamqp.PublishTo(closed, "", full),
		"dead letters is nil":   onceamqp.PublishTo(nil, "", full),
		"is over 255 bytes":     onceamqp.PublishTo(r.conn, "", strings.Repeat("k", 256)),
	} {
		r.calls = nil
		r.log.Reset()
		r.publish("bad", "")
		s := r.start(nil, r.consumer(misbehave, consumer.DeadLetter(send)), onceamqp.RequeueAfter(0))
		r.awaitLog(cause, 2)
		r.awaitLog("has no id", 2)
		r.wantSpaced(r.awaitCalls(2))
		s.stop()
		r.wantLeft("", "bad")
	}
}

func testSilentBroker(r *rig) {
	relay := testserver.StartRelay(r, r.server.Addr)
	defer relay.Cut()
	send := onceamqp.PublishTo(r.dial(relay.Via(r.server.URL)+"?heartbeat=60"), "", r.queue)
	relay.BlackHole()
	r.publish("bad")
	s := r.start(nil, r.consumer(misbehave, consumer.DeadLetter(send), consumer.Grace(0)))
	r.awaitCalls(1)
	s.stop()
	r.awaitLog("the broker did not confirm it", 1)
	r.wantLeft("bad")
}

func testForwardedOffsets(r *rig) {
	dead, option := r.deadQueue()
	for range 2 { // two messages, each of which was the first of some stream
		r.send(r.queue, amqp.Publishing{Headers: amqp.Table{"x-stream-offset": int64(0)}})
	}
	s := r.start(nil, r.consumer(succeed, option))
	for range 2 {
		if text, _ := r.take(dead).Headers["onceward-error"].(string); !strings.Contains(text, "has no id") {
			r.Errorf("dead-lettered for %q", text)
		}
	}
	s.stop()
}
