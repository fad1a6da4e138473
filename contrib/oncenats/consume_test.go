package oncenats_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/consumer"
	"github.com/onceward/onceward/contrib/oncenats"
	"github.com/onceward/onceward/store/memstore"
)

type config = jetstream.ConsumerConfig

func TestDuplicatesAreAcknowledgedAndNotHandled(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(c *config) { *c = config{Durable: c.Durable} })
	r.publish("1", "2", "1", "2", "1", "3")
	c := r.consumer(succeed)
	run := r.start(c)
	r.drained("1 2 3")
	run.stop()
	if c.Duplicates() != 3 {
		t.Errorf("%d duplicates, want 3", c.Duplicates())
	}
}

func TestAFailureComesBackAfterADelay(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.publish("1")
	var mended, done atomic.Bool
	r.start(r.consumer(func(context.Context, string) error {
		if !mended.Load() {
			return errDown
		}
		done.Store(true)
		return nil
	}))
	r.keepsComingBack()
	mended.Store(true)
	eventually(t, "it is done and acknowledged", func() bool { return done.Load() && r.left() == 0 })
}

func TestTheDelayGrows(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.publish("1")
	run := r.start(r.consumer(func(context.Context, string) error { return errDown }, consumer.Backoff(delay, time.Hour)))
	eventually(t, "it was tried five times", func() bool { return strings.Count(r.seen(), "1") >= 5 })
	run.stop()
	if gap := r.deliveries[4].Sub(r.deliveries[3]); gap < 4*delay {
		t.Errorf("the fourth delay was %v, want at least %v", gap, 4*delay)
	}
}

func TestAFailureHoldsUpNoOtherMessage(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.publish("1", "2", "3")
	run := r.start(r.consumer(func(_ context.Context, body string) error {
		return map[string]error{"2": errDown}[body]
	}, consumer.Backoff(time.Hour, time.Hour)))
	r.awaitSeen("1 2 3")
	run.stop()
	if info := r.info(); info.NumAckPending != 1 || info.AckFloor.Stream != 1 {
		t.Errorf("%d wait for an ack, above %d; want 1, above 1", info.NumAckPending, info.AckFloor.Stream)
	}
}

func TestACopyOfARunningMessageWaitsAndSpendsNoDelivery(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	elsewhere, err := r.guard.Begin(t.Context(), "shipping", "1")
	must(t, err)
	r.publish("1")
	tries := r.countTries()
	r.start(r.consumer(succeed))
	eventually(t, "it was tried four times", func() bool { return tries.Load() >= 4 })
	r.publish("2") // the only worker is free meanwhile
	r.awaitSeen("2")
	elsewhere.Release() // the first has failed
	r.drained("2 1")
	if n := r.info().Delivered.Consumer; n != 2 {
		t.Errorf("%d deliveries, want 2", n)
	}
}

func (r *rig) countTries() *atomic.Int32 {
	tries := new(atomic.Int32)
	r.id = func(msg jetstream.Msg) string {
		tries.Add(1)
		return oncenats.ID(msg)
	}
	return tries
}

// A link is the way to a store, which can be cut.
type link struct {
	onceward.Store
	cut atomic.Bool
}

func (l *link) Swap(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
	if l.cut.Load() {
		return onceward.Record{}, onceward.NotDone(errDown)
	}
	return l.Store.Swap(ctx, old, rec)
}

func TestAnOutageSpendsNoDeliveryAndHoldsUpNoStop(t *testing.T) {
	t.Parallel()
	r, store := newRig(t), &link{Store: memstore.New()}
	var err error
	r.guard, err = onceward.New(store, onceward.Logger(nil))
	must(t, err)
	store.cut.Store(true)
	r.publish("1")
	tries := r.countTries()
	run := r.start(r.consumer(succeed))
	eventually(t, "it was tried six times", func() bool { return tries.Load() >= 6 })
	if n := r.info().Delivered.Consumer; n != 1 {
		t.Errorf("%d deliveries, want 1", n)
	}
	run.stop()
	store.cut.Store(false)
	r.start(r.consumer(succeed))
	r.drained("1")
}

func TestALongHandlerGetsOneDelivery(t *testing.T) {
	t.Parallel()
	const ackWait = time.Second
	r := newRig(t, func(c *config) { c.AckWait = ackWait })
	r.publish("1")
	// The second worker would get a redelivery.
	r.start(r.consumer(func(context.Context, string) error {
		time.Sleep(2 * ackWait)
		return nil
	}), oncenats.Workers(2))
	r.drained("1")
	if n := r.info().Delivered.Consumer; n != 1 {
		t.Errorf("%d deliveries, want 1", n)
	}
}

func TestOnlyFreeWorkersTakeMessages(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(c *config) { c.MaxRequestBatch = 2 })
	r.publish("1", "2", "3", "4", "5")
	release := make(chan struct{})
	r.start(r.consumer(until(release)), oncenats.Workers(3))
	eventually(t, "three handlers run", func() bool { return len(strings.Fields(r.seen())) >= 3 })
	if info := r.info(); info.NumAckPending != 3 || info.NumPending != 2 {
		t.Errorf("%d are taken and %d wait, want 3 and 2", info.NumAckPending, info.NumPending)
	}
	close(release)
	eventually(t, "all is acknowledged", func() bool { return r.left() == 0 })
}

func TestAStopLetsTheHandlerFinish(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.publish("1", "2")
	release := make(chan struct{})
	run := r.start(r.consumer(until(release), consumer.Grace(patience)))
	r.awaitSeen("1")
	run.cancel()
	time.AfterFunc(delay, func() { close(release) })
	run.stop()
	if info := r.info(); info.NumAckPending != 0 || info.NumPending != 1 {
		t.Errorf("%d wait for an ack and %d are untouched, want 0 and 1", info.NumAckPending, info.NumPending)
	}
}

func TestAStopGivesBackWhatOutlastsTheGrace(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.publish("1")
	run := r.start(r.consumer(until(nil)))
	r.awaitSeen("1")
	run.stop()
	r.start(r.consumer(succeed))
	r.drained("1 1")
}

func TestAStopGivesBackWhatArrivesLate(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(c *config) { c.MaxRequestExpires = 0 })
	run := r.start(r.consumer(func(context.Context, string) error {
		t.Error("a handler started after the stop")
		return nil
	}))
	eventually(t, "a pull is open", func() bool { return r.info().NumWaiting == 1 })
	run.cancel()
	r.publish("1")
	run.stop()
	r.start(r.consumer(succeed))
	r.drained("1")
	r.publish("2") // ends the open pull
}

func TestAServerRestart(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(c *config) { c.AckWait = time.Second })
	r.publish("1")
	release := make(chan struct{})
	run := r.start(r.consumer(until(release)), oncenats.Workers(2))
	r.awaitSeen("1")
	conn := r.js.Conn()
	r.server.Kill()
	eventually(t, "the client has noticed", conn.IsReconnecting)
	close(release)
	r.server.Restart()
	eventually(t, "the client is back", conn.IsConnected)
	r.publish("2")
	r.drained("1 2")
	run.stop()
}

func TestARefusedPullIsTriedAgainAfterAPause(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(c *config) { c.MaxWaiting, c.MaxRequestExpires = 1, 0 })
	other, err := r.source.Fetch(1, jetstream.FetchMaxWait(patience)) // takes the only place
	must(t, err)
	eventually(t, "the other pull is open", func() bool { return r.info().NumWaiting == 1 })
	pulls, err := r.js.Conn().SubscribeSync("$JS.API.CONSUMER.MSG.NEXT.>")
	must(t, err)
	began := time.Now()
	r.start(r.consumer(succeed))
	for range 2 {
		_, err := pulls.NextMsg(patience)
		must(t, err)
	}
	if took := time.Since(began); took < time.Second {
		t.Errorf("the second pull came after %v, want at least a second", took)
	}
	r.publish("1")
	must(t, (<-other.Messages()).Nak())
	r.drained("1")
}

func TestConsumeFailsWhenNoPullCanWork(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		end  func(*rig) error
		want error
	}{
		"deleted consumer":  {func(r *rig) error { return r.js.DeleteConsumer(r.t.Context(), "ORDERS", "shipping") }, jetstream.ErrConsumerNotFound},
		"deleted stream":    {func(r *rig) error { return r.js.DeleteStream(r.t.Context(), "ORDERS") }, jetstream.ErrStreamNotFound},
		"closed connection": {func(r *rig) error { r.js.Conn().Close(); return nil }, nats.ErrConnectionClosed},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.publish("1")
			run := r.start(r.consumer(until(nil)), oncenats.Workers(2)) // this handler must be told to stop
			r.awaitSeen("1")
			must(t, tc.end(r))
			// A consumer goes a moment before its stream.
			if err := run.wait(); !errors.Is(err, tc.want) && (name != "deleted stream" || !errors.Is(err, jetstream.ErrConsumerNotFound)) {
				t.Errorf("got %v, want %v", err, tc.want)
			}
		})
	}
}

func TestAConsumerDeletedBetweenPulls(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.publish("1")
	run := r.start(r.consumer(func(ctx context.Context, _ string) error {
		return errors.Join(errDown, r.js.DeleteConsumer(ctx, "ORDERS", "shipping"))
	}))
	if err := run.wait(); !errors.Is(err, jetstream.ErrConsumerNotFound) {
		t.Errorf("got %v, want %v", err, jetstream.ErrConsumerNotFound)
	}
}

func TestAnUnsafeSourceIsRefused(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*config){
		"MaxDeliver 5": func(c *config) { c.MaxDeliver = 5 },
		"AckAll":       func(c *config) { c.AckPolicy = jetstream.AckAllPolicy },
		"BackOff": func(c *config) { // old servers take no BackOff without MaxDeliver
			c.BackOff, c.MaxDeliver = []time.Duration{time.Minute, time.Second}, 5
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, change)
			r.publish("1")
			if err := r.start(r.consumer(succeed)).wait(); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want an error that names %s", err, want)
			}
			if n := r.info().Delivered.Consumer; n != 0 {
				t.Errorf("%d messages were taken", n)
			}
		})
	}
}

func TestBadArguments(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	c := r.consumer(succeed)
	for want, err := range map[string]error{
		"the source": oncenats.Consume(t.Context(), nil, c),
		"is nil":     oncenats.Consume(t.Context(), r.source, nil),
		"0 workers":  r.start(c, oncenats.Workers(0)).wait(),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestWhatIsTooMuchToHoldGoesBack(t *testing.T) {
	t.Parallel()
	// On a busy machine, so many bytes can outlast their pull. Only the AckWait brings those back.
	r := newRig(t, func(c *jetstream.ConsumerConfig) { c.AckWait = patience / 3 })
	elsewhere, err := r.guard.Begin(t.Context(), "shipping", "1")
	must(t, err)
	r.id = func(jetstream.Msg) string { return "1" }
	const count = 70
	for range count {
		_, err := r.js.Publish(t.Context(), "orders.new", make([]byte, 1_000_000))
		must(t, err)
	}
	r.start(r.consumer(succeed), oncenats.Workers(count))
	eventually(t, "some have come again", func() bool { return r.info().Delivered.Consumer > count })
	must(t, elsewhere.Complete(nil))
	r.drained("")
}
