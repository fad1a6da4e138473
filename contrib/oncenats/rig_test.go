package oncenats_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/consumer"
	"github.com/onceward/onceward/contrib/oncenats"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/memstore"
)

const (
	patience = 20 * time.Second
	// delay is the least that a rig's Consumer waits before a message comes back.
	delay = 50 * time.Millisecond
	// window is the least duplicate window that a server allows.
	window = 100 * time.Millisecond
)

var (
	errDown = errors.New("the database is down")
	errBad  = onceward.Permanent(errors.New("no such\r\nitem"))
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !ok(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// A rig is a server with the stream ORDERS, and what is needed to consume it.
type rig struct {
	t      *testing.T
	server *testserver.Server
	js     jetstream.JetStream
	source jetstream.Consumer
	guard  *onceward.Guard
	id     func(jetstream.Msg) string

	mu         sync.Mutex // owns the rest
	handled    []string
	deliveries []time.Time
}

func newRig(t *testing.T, changes ...func(*jetstream.ConsumerConfig)) *rig {
	t.Helper()
	r := &rig{t: t, server: testserver.NATS(t), id: oncenats.ID}
	conn, err := nats.Connect(r.server.URL, nats.ReconnectWait(20*time.Millisecond), nats.MaxReconnects(-1))
	must(t, err)
	t.Cleanup(conn.Close)
	r.js, err = jetstream.New(conn)
	must(t, err)
	r.guard, err = onceward.New(memstore.New(), onceward.Logger(nil))
	must(t, err)
	r.stream("ORDERS", window, "orders.>")
	// Short pulls make for quick stops. With this AckWait, only a Nak brings a message back.
	config := jetstream.ConsumerConfig{Durable: "shipping", FilterSubject: "orders.new", AckWait: time.Hour, MaxRequestExpires: 100 * time.Millisecond}
	for _, change := range changes {
		change(&config)
	}
	r.source, err = r.js.CreateConsumer(t.Context(), "ORDERS", config)
	must(t, err)
	return r
}

func (r *rig) stream(name string, window time.Duration, subject string) {
	r.t.Helper()
	_, err := r.js.CreateOrUpdateStream(r.t.Context(), jetstream.StreamConfig{Name: name, Subjects: []string{subject}, Duplicates: window})
	must(r.t, err)
}

// publish stores a message for each id, which is also its body. It outwaits the duplicate window.
func (r *rig) publish(ids ...string) {
	r.t.Helper()
	for _, id := range ids {
		eventually(r.t, "the stream takes "+id, func() bool {
			ack, err := r.js.Publish(r.t.Context(), "orders.new", []byte(id), jetstream.WithMsgID(id))
			must(r.t, err)
			return !ack.Duplicate
		})
	}
}

func (r *rig) message(stream string, sequence uint64) *jetstream.RawStreamMsg {
	r.t.Helper()
	s, err := r.js.Stream(r.t.Context(), stream)
	must(r.t, err)
	msg, err := s.GetMsg(r.t.Context(), sequence)
	must(r.t, err)
	return msg
}

type handler = func(ctx context.Context, body string) error

func succeed(context.Context, string) error { return nil }

// consumer returns a Consumer that notes each delivery, and each call of handle.
func (r *rig) consumer(handle handler, opts ...consumer.Option) *consumer.Consumer[jetstream.Msg] {
	r.t.Helper()
	var last jetstream.Msg // under r.mu
	id := func(msg jetstream.Msg) string {
		r.mu.Lock()
		defer r.mu.Unlock()
		if msg != last { // a message that is held is asked again
			last, r.deliveries = msg, append(r.deliveries, time.Now())
		}
		return r.id(msg)
	}
	c, err := consumer.New(r.guard, "shipping", id, func(ctx context.Context, msg jetstream.Msg) error {
		r.mu.Lock()
		r.handled = append(r.handled, string(msg.Data()))
		r.mu.Unlock()
		return handle(ctx, string(msg.Data()))
	}, append([]consumer.Option{consumer.Backoff(2*delay, 2*delay), consumer.Grace(0)}, opts...)...)
	must(r.t, err)
	return c
}

// A run is one call of Consume.
type run struct {
	t      *testing.T
	cancel context.CancelFunc
	ended  chan struct{}
	err    error
}

func (r *rig) start(c *consumer.Consumer[jetstream.Msg], opts ...oncenats.Option) *run {
	ctx, cancel := context.WithCancel(r.t.Context())
	run := &run{t: r.t, cancel: cancel, ended: make(chan struct{})}
	go func() {
		defer close(run.ended)
		run.err = oncenats.Consume(ctx, r.source, c, opts...)
	}()
	r.t.Cleanup(func() { _ = run.wait() })
	return run
}

func (r *run) wait() error {
	r.t.Helper()
	select {
	case <-r.ended:
	case <-time.After(patience):
		r.t.Fatal("Consume did not return")
	}
	return r.err
}

func (r *run) stop() {
	r.t.Helper()
	r.cancel()
	must(r.t, r.wait())
}

func (r *rig) seen() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(r.handled, " ")
}

func (r *rig) awaitSeen(want string) {
	r.t.Helper()
	eventually(r.t, "the handler has seen "+want, func() bool { return r.seen() == want })
}

func (r *rig) info() *jetstream.ConsumerInfo {
	r.t.Helper()
	info, err := r.source.Info(r.t.Context())
	must(r.t, err)
	return info
}

// left counts the messages that are not acknowledged.
func (r *rig) left() int {
	r.t.Helper()
	info := r.info()
	return info.NumAckPending + int(info.NumPending)
}

// drained waits until all is acknowledged, and checks what the handler has seen.
func (r *rig) drained(want string) {
	r.t.Helper()
	eventually(r.t, "all is acknowledged", func() bool {
		stream, err := r.js.Stream(r.t.Context(), "ORDERS")
		must(r.t, err)
		last, err := stream.GetLastMsgForSubject(r.t.Context(), "orders.new")
		must(r.t, err)
		info := r.info() // its count of pending messages can lag behind the stream
		return info.Delivered.Stream >= last.Sequence && info.NumAckPending == 0
	})
	if got := r.seen(); got != want {
		r.t.Fatalf("the handler has seen %q, want %q", got, want)
	}
}

// keepsComingBack checks that the only message is delivered again and again, never
// at once, and is not acknowledged. A slow machine only widens the gaps.
func (r *rig) keepsComingBack() {
	r.t.Helper()
	var times []time.Time
	eventually(r.t, "the message has come four times", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		times = slices.Clone(r.deliveries)
		return len(times) >= 4
	})
	for i := range 3 {
		if gap := times[i+1].Sub(times[i]); gap < delay {
			r.t.Fatalf("the message came back after %v, want at least %v", gap, delay)
		}
	}
	if left := r.left(); left != 1 {
		r.t.Fatalf("%d messages are not acknowledged, want 1", left)
	}
}

// until returns a handler that ends when release is closed, or with its context.
func until(release <-chan struct{}) handler {
	return func(ctx context.Context, _ string) error {
		select {
		case <-release:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
