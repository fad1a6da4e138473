package oncenats_test

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/consumer"
	"github.com/onceward/onceward/contrib/oncenats"
)

func TestID(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	next := func() jetstream.Msg {
		t.Helper()
		var msg jetstream.Msg
		eventually(t, "a message comes", func() bool {
			msg, _ = r.source.Next(jetstream.FetchMaxWait(100 * time.Millisecond))
			return msg != nil
		})
		return msg
	}
	send := func(header nats.Header) jetstream.Msg {
		t.Helper()
		_, err := r.js.PublishMsg(t.Context(), &nats.Msg{Subject: "orders.new", Header: header, Data: []byte("tea")})
		must(t, err)
		return next()
	}

	msg := send(nil)
	first := oncenats.ID(msg)
	if !regexp.MustCompile(`^ORDERS/1@\d+$`).MatchString(first) {
		t.Errorf("the id is %q, want the message's place", first)
	}
	must(t, msg.Nak())
	if again := oncenats.ID(next()); again != first {
		t.Errorf("a redelivery has the id %q, want %q", again, first)
	}
	if oncenats.ID(send(nil)) == first {
		t.Error("two messages with one body share an id")
	}
	if id := oncenats.ID(send(nats.Header{"Nats-Msg-Id": {"7"}, "Onceward-Id": {"inherited"}})); id != "7" {
		t.Errorf("the id is %q, want the publisher's", id)
	}

	must(t, r.js.DeleteStream(t.Context(), "ORDERS"))
	r.stream("ORDERS", window, "orders.>")
	var err error
	r.source, err = r.js.CreateConsumer(t.Context(), "ORDERS", config{Durable: "shipping"})
	must(t, err)
	if oncenats.ID(send(nil)) == first {
		t.Error("a stream that was made anew repeats an id")
	}
}

func refuse(context.Context, string) error { return errBad }

func TestDeadLetters(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		handle      handler
		seen, cause string
	}{
		"permanent failure": {refuse, "tea", "no such item"},
		"no id":             {succeed, "", "has no id"},
		"panic":             {func(context.Context, string) error { panic("out of range") }, "tea", "panic: out of range"},
		"long error": {func(context.Context, string) error {
			return onceward.Permanent(errors.New(strings.Repeat("€", 1<<19)))
		}, "tea", "€€€"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.stream("DEAD", time.Minute, "dead")
			if name == "no id" {
				r.id = func(jetstream.Msg) string { return "" }
			}
			msg := &nats.Msg{Subject: "orders.new", Data: []byte("tea"), Header: nats.Header{"Trace": {"a", "b"}}}
			_, err := r.js.PublishMsg(t.Context(), msg, jetstream.WithMsgID("7"), jetstream.WithExpectStream("ORDERS"))
			must(t, err)
			r.start(r.consumer(tc.handle, consumer.DeadLetter(oncenats.PublishTo(r.js, "dead"))))
			r.drained(tc.seen)

			dead := r.message("DEAD", 1)
			if cause := dead.Header.Get("Onceward-Error"); !strings.Contains(cause, tc.cause) || len(cause) > 1024 || !utf8.ValidString(cause) {
				t.Errorf("the cause is %.2000q, want up to 1 KiB of text with %q", cause, tc.cause)
			}
			if h := dead.Header; string(dead.Data) != "tea" || h.Get("Onceward-Id") != "7" ||
				h.Get("Onceward-Subject") != "orders.new" || len(h.Values("Trace")) != 2 {
				t.Errorf("the dead letter is %q, with %v", dead.Data, h)
			}
		})
	}
}

func TestWithNowhereToPutItAMessageStays(t *testing.T) {
	t.Parallel()
	for name, subject := range map[string]string{
		"no dead-letter function":   "",
		"a subject with no stream":  "dead",
		"the message's own subject": "orders.new",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.publish("1")
			var opts []consumer.Option
			if subject != "" {
				opts = append(opts, consumer.DeadLetter(oncenats.PublishTo(r.js, subject)))
			}
			run := r.start(r.consumer(refuse, opts...))
			r.keepsComingBack()
			run.stop()

			r.stream("DEAD", time.Minute, "dead")
			r.start(r.consumer(refuse, consumer.DeadLetter(oncenats.PublishTo(r.js, "dead"))))
			eventually(t, "it is acknowledged", func() bool { return r.left() == 0 })
			if dead := r.message("DEAD", 1); string(dead.Data) != "1" {
				t.Errorf("the dead letter is %q", dead.Data)
			}
		})
	}
}

func TestADeadLetterSentBackRuns(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		id, stream, subject string
		sequence            uint64
	}{
		"from another stream": {"7", "DEAD", "dead", 1},
		"from its own stream": {"7", "ORDERS", "orders.dead", 2},
		"known by its place":  {"", "DEAD", "dead", 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.stream("ORDERS", time.Hour, "orders.>") // all of this is inside the duplicate window
			r.stream("DEAD", time.Hour, "dead")
			_, err := r.js.Publish(t.Context(), "orders.new", []byte("tea"), jetstream.WithMsgID(tc.id))
			must(t, err)
			var mended atomic.Bool
			r.start(r.consumer(func(context.Context, string) error {
				return map[bool]error{false: errBad}[mended.Load()]
			}, consumer.DeadLetter(oncenats.PublishTo(r.js, tc.subject))))
			r.drained("tea")

			mended.Store(true)
			dead := r.message(tc.stream, tc.sequence)
			for range 2 { // the second is a duplicate of the first
				_, err = r.js.PublishMsg(t.Context(), &nats.Msg{Subject: dead.Header.Get("Onceward-Subject"), Header: dead.Header, Data: dead.Data})
				must(t, err)
				r.drained("tea tea")
			}
			e, err := r.guard.Get(t.Context(), "shipping", dead.Header.Get("Onceward-Id"))
			if err != nil || e.State != onceward.StateDone {
				t.Errorf("the first message's id is %v (%v), want done", e.State, err)
			}
		})
	}
}

func TestAMessageWithoutItsBodyIsNotDeadLettered(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(c *config) { c.HeadersOnly = true })
	r.stream("DEAD", time.Hour, "dead")
	r.publish("1")
	results := make(chan error, 100)
	r.start(r.consumer(func(context.Context, string) error { return errBad }, consumer.DeadLetter(func(ctx context.Context, msg jetstream.Msg, cause error) error {
		results <- oncenats.PublishTo(r.js, "dead")(ctx, msg, cause)
		return nil
	})))
	if err := <-results; err == nil || !strings.Contains(err.Error(), "headers only") {
		t.Errorf("got %v", err)
	}
}

func TestADeadLetterThatIsTooLargeNamesTheSetting(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.stream("DEAD", time.Hour, "dead")
	_, err := r.js.Publish(t.Context(), "orders.new", make([]byte, r.js.Conn().MaxPayload()-10))
	must(t, err)
	var msg jetstream.Msg
	eventually(t, "the message comes", func() bool {
		msg, _ = r.source.Next(jetstream.FetchMaxWait(100 * time.Millisecond))
		return msg != nil
	})
	if err := oncenats.PublishTo(r.js, "dead")(t.Context(), msg, errBad); err == nil || !strings.Contains(err.Error(), "max_payload") {
		t.Errorf("got %v", err)
	}
}
