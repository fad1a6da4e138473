package onceamqp_test

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/consumer"
	"github.com/onceward/onceward/contrib/onceamqp"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/memstore"
)

const (
	patience = 20 * time.Second
	// leastDelay is the shortest pause that a rig's backoff gives.
	leastDelay = 10 * time.Millisecond
)

var (
	errLater = errors.New("later")
	errNever = onceward.Permanent(errors.New("never"))
)

// TestRabbitMQ shares one broker among the cases, since it takes seconds to start.
func TestRabbitMQ(t *testing.T) {
	server := testserver.RabbitMQ(t)
	run := func(name, kind string, test func(*rig)) {
		t.Run(name+"/"+kind, func(t *testing.T) {
			t.Parallel()
			test(newRig(t, server, kind))
		})
	}
	for _, c := range []struct {
		name, kinds string
		test        func(*rig)
	}{
		{"Example", "classic", testExample},
		{"Duplicates", "classic quorum stream", testDuplicates},
		{"AcksOnlyWhatIsDone", "classic quorum", testAcksOnlyWhatIsDone},
		{"RetriesInPlace", "classic quorum stream", testRetriesInPlace},
		{"Requeues", "classic quorum", testRequeues},
		{"DeliveryLimit", "quorum", testDeliveryLimit},
		{"WaitingSpendsNoDelivery", "quorum", testWaitingSpendsNoDelivery},
		{"OutageOutlastsTheConsumerTimeout", "quorum", testOutageOutlastsTheConsumerTimeout},
		{"FailuresReachTheDefaultLimit", "quorum", testFailuresReachTheDefaultLimit},
		{"OverdueFailuresReachTheDefaultLimit", "quorum", testOverdueFailuresReachTheDefaultLimit},
		{"NoDeliveryLimit", "quorum", testNoDeliveryLimit},
		{"RestartsNeverReachTheDefaultLimit", "quorum", testRestartsNeverReachTheDefaultLimit},
		{"AlwaysRequeue", "quorum", testAlwaysRequeue},
		{"CopyKeepsItsOrigin", "classic", testCopyKeepsItsOrigin},
		{"RefusedCopy", "classic", testRefusedCopy},
		{"CopyRunningElsewhere", "classic quorum", testCopyRunningElsewhere},
		{"HandlersOwnAnswers", "classic", testHandlersOwnAnswers},
		{"LongHandler", "classic quorum", testLongHandler},
		{"WorkersAndPrefetch", "classic", testWorkersAndPrefetch},
		{"ForwardedOffsets", "classic", testForwardedOffsets},
		{"StreamOffsets", "stream", testStreamOffsets},
		{"Stop", "classic quorum", testStop},
		{"Grace", "classic", testGrace},
		{"LostConnection", "classic quorum", testLostConnection},
		{"ClosedConnection", "classic", testClosedConnection},
		{"DeletedQueue", "classic quorum", testDeletedQueue},
		{"Refusals", "classic", testRefusals},
		{"PublishTo", "classic quorum stream", testPublishTo},
		{"DeadLetterContents", "classic", testDeadLetterContents},
		{"LongStreamName", "stream", testLongStreamName},
		{"SentBack", "classic", testSentBack},
		{"Reject", "classic quorum", testReject},
		{"RejectInStream", "stream", testRejectInStream},
		{"NeverDropped", "classic quorum", testNeverDropped},
		{"SilentBroker", "classic", testSilentBroker},
	} {
		for kind := range strings.FieldsSeq(c.kinds) {
			run(c.name, kind, c.test)
		}
	}
}

// A rig is one case's connection, queue and Guard.
type rig struct {
	*testing.T
	server      *testserver.Server
	conn        *amqp.Connection
	ch          *amqp.Channel
	kind, queue string
	guard       *onceward.Guard
	store       link

	mu    sync.Mutex
	calls []call          // under mu
	log   strings.Builder // under mu
}

// A call is one run of a handler.
type call struct {
	amqp.Delivery
	at time.Time
}

type handler = func(context.Context, amqp.Delivery) error

func newRig(t *testing.T, server *testserver.Server, kind string) *rig {
	r := &rig{T: t, server: server, kind: kind, store: link{Store: memstore.New()}}
	r.conn = r.dial(server.URL)
	var err error
	r.ch, err = r.conn.Channel()
	r.check(err)
	r.check(r.ch.Confirm(false))
	r.queue = r.declare("", kind, amqp.Table{})
	r.guard, err = onceward.New(&r.store, onceward.Logger(slog.New(slog.NewTextHandler(r, nil))))
	r.check(err)
	return r
}

func (r *rig) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(p)
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) wantError(err error, text string) {
	r.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		r.Fatalf("got the error %v, want one with %q", err, text)
	}
}

func (r *rig) await(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (r *rig) awaitLog(text string, times int) {
	r.Helper()
	r.await("the log to say "+text, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return strings.Count(r.log.String(), text) >= times
	})
}

func (r *rig) dial(url string) *amqp.Connection {
	r.Helper()
	conn, err := amqp.Dial(url)
	r.check(err)
	r.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) })
	return conn
}

func (r *rig) declare(suffix, kind string, args amqp.Table) string {
	r.Helper()
	args["x-queue-type"] = kind
	queue, err := r.ch.QueueDeclare(r.Name()+suffix, true, false, false, false, args)
	r.check(err)
	return queue.Name
}

func (r *rig) send(queue string, msg amqp.Publishing) {
	r.Helper()
	confirmation, err := r.ch.PublishWithDeferredConfirm("", queue, true, false, msg)
	r.check(err)
	if !confirmation.Wait() {
		r.Fatal("the broker refused a message")
	}
}

func (r *rig) publish(ids ...string) {
	r.Helper()
	for _, id := range ids {
		r.send(r.queue, amqp.Publishing{MessageId: id, Body: []byte(id)})
	}
}

// take waits for a message, and removes it.
func (r *rig) take(queue string) (d amqp.Delivery) {
	r.Helper()
	r.await("a message in "+queue, func() (ok bool) {
		var err error
		d, ok, err = r.ch.Get(queue, true)
		r.check(err)
		return ok
	})
	return d
}

// wantLeft empties the queue, which must hold just these ids. A stream keeps all.
func (r *rig) wantLeft(ids ...string) {
	r.Helper()
	if r.kind == "stream" {
		return
	}
	r.await("the subscription to end", func() bool { return r.inspect().Consumers == 0 })
	var got []string
	for range ids {
		got = append(got, r.take(r.queue).MessageId)
	}
	extra, ok, err := r.ch.Get(r.queue, true)
	r.check(err)
	if ok {
		got = append(got, extra.MessageId)
	}
	slices.Sort(got)
	if !slices.Equal(got, ids) {
		r.Fatalf("the queue held %q, want %q", got, ids)
	}
}

func (r *rig) inspect() amqp.Queue {
	r.Helper()
	queue, err := r.ch.QueueDeclarePassive(r.queue, true, false, false, false, nil)
	r.check(err)
	return queue
}

// consumer returns a Consumer with short delays, whose calls the rig notes.
func (r *rig) consumer(handle handler, opts ...consumer.Option) *consumer.Consumer[amqp.Delivery] {
	r.Helper()
	c, err := consumer.New(r.guard, "orders", onceamqp.ID, func(ctx context.Context, d amqp.Delivery) error {
		r.mu.Lock()
		r.calls = append(r.calls, call{d, time.Now()})
		r.mu.Unlock()
		return handle(ctx, d)
	}, append([]consumer.Option{consumer.Backoff(2*leastDelay, 4*leastDelay)}, opts...)...)
	r.check(err)
	return c
}

func (r *rig) awaitCalls(n int) []call {
	r.Helper()
	var calls []call
	r.await("the handler", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		calls = slices.Clone(r.calls)
		return len(calls) >= n
	})
	return calls
}

func (r *rig) wantCalls(ids ...string) {
	r.Helper()
	var got []string
	for _, c := range r.awaitCalls(len(ids)) {
		got = append(got, onceamqp.ID(c.Delivery))
	}
	if !slices.Equal(got, ids) {
		r.Fatalf("the handler saw %q, want %q", got, ids)
	}
}

// wantSpaced checks a lower bound only, which a slow machine cannot break.
func (r *rig) wantSpaced(calls []call) {
	r.Helper()
	for i := 1; i < len(calls); i++ {
		if gap := calls[i].at.Sub(calls[i-1].at); gap < leastDelay {
			r.Fatalf("try %d came after only %v", i+1, gap)
		}
	}
}

// A session is a call of Consume.
type session struct {
	r      *rig
	cancel context.CancelFunc
	result chan error
}

// start consumes on conn, or with nil on the rig's connection.
func (r *rig) start(conn *amqp.Connection, c *consumer.Consumer[amqp.Delivery], opts ...onceamqp.Option) *session {
	if r.kind == "stream" {
		opts = append(opts, onceamqp.Args(amqp.Table{"x-stream-offset": "first"}))
	}
	ctx, cancel := context.WithCancel(r.Context())
	s, queue := &session{r, cancel, make(chan error, 1)}, r.queue
	go func() { s.result <- onceamqp.Consume(ctx, cmp.Or(conn, r.conn), queue, c, opts...) }()
	return s
}

func (s *session) wait() error {
	s.r.Helper()
	s.r.await("Consume to return", func() bool { return len(s.result) > 0 })
	return <-s.result
}

func (s *session) stop() {
	s.r.Helper()
	s.cancel()
	s.r.check(s.wait())
}

func succeed(context.Context, amqp.Delivery) error { return nil }

func fail(err error) handler { return func(context.Context, amqp.Delivery) error { return err } }

// A gate holds handlers until it is given their results, or their contexts end.
type gate chan error

func (g gate) handle(ctx context.Context, _ amqp.Delivery) error {
	select {
	case err := <-g:
		return cmp.Or(ctx.Err(), err)
	case <-ctx.Done():
		return ctx.Err()
	}
}
