package oncekafka_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/onceward/onceward/consumer"
)

func TestDuplicatesAreCommittedAndNotHandled(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.publish(0, "1", "2", "1", "2", "1", "3")
	c := r.consumer(succeed)
	r.join(c)
	r.awaitCommit(0, 6)
	r.expectSeen("1 2 3")
	if c.Duplicates() != 3 {
		t.Errorf("%d duplicates, want 3", c.Duplicates())
	}
}

func TestAFailureIsTriedAgainInPlace(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.publish(0, "1", "2", "3")
	m := r.join(r.consumer(failing("2", errDown)))
	r.keepsTrying()
	r.awaitCommit(0, 1)
	m.stop()
	r.expectCommit(0, 1)

	var tries atomic.Int32
	r.join(r.consumer(func(context.Context, string) error {
		return map[bool]error{true: errDown}[tries.Add(1) < 3]
	}))
	r.awaitCommit(0, 3)
	if order := slices.Compact(r.seen()); !slices.Equal(order, []string{"1", "2", "3"}) || tries.Load() != 4 {
		t.Errorf("the handlers have seen %v, the second in %d calls", r.seen(), tries.Load())
	}
}

func TestTheDelayGrows(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.publish(0, "1")
	var times []time.Time
	m := r.join(r.consumer(func(context.Context, string) error {
		times = append(times, time.Now())
		return map[bool]error{true: errDown}[len(times) < 5]
	}, consumer.Backoff(delay, time.Hour)))
	r.awaitCommit(0, 1)
	m.stop()
	if gap := times[4].Sub(times[3]); gap < 4*delay {
		t.Errorf("the fourth delay was %v, want at least %v", gap, 4*delay)
	}
}

func TestACopyOfARunningRecordWaits(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	elsewhere, err := r.guard.Begin(t.Context(), "shipping", "1")
	must(t, err)
	r.publish(0, "1", "2")
	r.join(r.consumer(succeed))
	r.keepsTrying()
	r.awaitCommit(0, 0)
	r.expectSeen("")
	elsewhere.Release() // the first has failed
	r.awaitCommit(0, 2)
	r.expectSeen("1 2")
}

func TestAGroupThatStartsAtTheEndKeepsItsFirstRecord(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	latest := kgo.ConsumeStartOffset(kgo.NewOffset().AtEnd())
	m := r.join(r.consumer(failing("1", errDown)), latest)
	eventually(t, "a record has failed", func() bool {
		r.publish(0, "1")
		return len(r.seen()) > 0
	})
	m.stop()
	if r.committed(0) == none {
		t.Fatal("nothing is committed, so the next member would start after the record that failed")
	}
	before := len(r.seen())
	r.join(r.consumer(succeed), latest)
	eventually(t, "the record has come back", func() bool { return len(r.seen()) > before })
}

func TestAnAbortedTransactionIsNotHandled(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	producer := r.newClient(kgo.TransactionalID(unique()))
	for id, end := range map[string]kgo.TransactionEndTry{"aborted": kgo.TryAbort, "committed": kgo.TryCommit} {
		must(t, producer.BeginTransaction())
		must(t, producer.ProduceSync(t.Context(), r.record(0, id)).FirstErr())
		must(t, producer.EndTransaction(t.Context(), end))
	}
	r.publish(0, "last")
	r.join(r.consumer(succeed))
	r.awaitSeen("last")
	r.expectSeen("committed last")
}

func TestAStopLetsTheHandlerFinishCommitsAndLeaves(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.publish(0, "1", "2")
	release := make(chan struct{})
	m := r.join(r.consumer(until(release), consumer.Grace(patience)), kgo.AutoCommitInterval(time.Hour))
	r.awaitSeen("1")
	m.cancel()
	time.AfterFunc(delay, func() { close(release) })
	m.stop()
	r.expectSeen("1")
	r.expectCommit(0, 1)
	if n := r.members(); n != 0 {
		t.Errorf("the group has %d members, want 0", n)
	}
}

func TestAStopLeavesWhatOutlastsTheGrace(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.publish(0, "1")
	m := r.join(r.consumer(until(nil)))
	r.awaitSeen("1")
	m.stop()
	r.expectCommit(0, 0)
	r.join(r.consumer(succeed))
	r.awaitCommit(0, 1)
	r.expectSeen("1 1")
}

func TestAStopDuringARebalanceIsClean(t *testing.T) {
	t.Parallel()
	r := newFakeRig(t)
	r.publish(0, "1")
	r.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.RebalanceInProgress, Count: -1})
	m := r.join(r.consumer(succeed))
	r.awaitSeen("1")
	m.stop()
	r.expectCommit(0, none)
}

func TestARefusedFetchIsNoHotLoop(t *testing.T) {
	t.Parallel()
	r := newFakeRig(t)
	r.publish(0, "1")
	began := time.Now()
	const refusals = 2
	r.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.TopicAuthorizationFailed, Count: refusals})
	r.join(r.consumer(succeed))
	r.awaitSeen("1")
	if took := time.Since(began); took < refusals*delay {
		t.Errorf("%d refused fetches took only %v", refusals, took)
	}
}

func TestBadOptions(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	c, group, topics := r.consumer(succeed), kgo.ConsumerGroup(r.group), kgo.ConsumeTopics(r.topic)
	for want, m := range map[string]*member{
		"the Consumer is nil": r.start(nil, group, topics),
		"kgo.ConsumerGroup":   r.start(c, topics),
		"kgo.ConsumeTopics":   r.start(c, group),
		"greedy":              r.start(c, group, topics, kgo.GreedyAutoCommit()),
		"disable":             r.start(c, group, topics, kgo.DisableAutoCommit()),
	} {
		if err := m.wait(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
