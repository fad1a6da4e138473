package outbox_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/outbox"
)

func failuresAreRetriedThenKept(s scene) {
	var to target
	box := s.open(s.replica(), func(ctx context.Context, event string) error {
		switch event {
		case "permanent":
			return onceward.Permanent(errors.New("refused \xff\x00" + strings.Repeat("x", 5000)))
		case "panic":
			panic("boom")
		case "exit":
			runtime.Goexit()
		case "slow":
			<-ctx.Done()
			return ctx.Err()
		case "third time":
			if outbox.AttemptFrom(ctx).Number == 3 {
				return to.take(ctx, event)
			}
		}
		return errors.New("later")
	}, outbox.MaxAttempts(3), outbox.Timeout(20*time.Millisecond))
	reasons := map[string]string{"permanent": "refused", "panic": "boom", "exit": "goroutine", "slow": "deadline", "never": "after 3 attempts: later"}
	for event := range reasons {
		s.post(box, event, outbox.ID(event))
	}
	s.post(box, "third time")
	s.drain(box)
	s.want(&to, "third time")
	for event, reason := range reasons {
		if e := s.find(box, event); e.State != outbox.StateFailed || !strings.Contains(e.Reason, reason) || len(e.Reason) > 1024 || e.Running {
			s.Errorf("%s: %+v", event, e)
		}
	}
	if stats, err := box.Stats(s.Context()); stats.Failed != len(reasons) || stats.Pending != 0 || stats.Bytes == 0 || err != nil {
		s.Errorf("Stats = %+v, %v", stats, err)
	}
}

func theFailureHandlerFinishesAnEvent(s scene) {
	var dead target
	box := s.open(s.replica(), func(context.Context, string) error { return onceward.Permanent(errors.New("refused")) },
		outbox.OnFailure(func(ctx context.Context, event string, cause error) error {
			if event == "kept" {
				return errors.New("no room")
			}
			return dead.take(ctx, event+": "+cause.Error())
		}))
	s.post(box, "handled")
	s.post(box, "kept")
	s.drain(box)
	s.want(&dead, "handled: refused")
	if left := s.list(box); len(left) != 1 || !strings.Contains(left[0].Reason, "no room") {
		s.Errorf("left: %+v", left)
	}
}

func anUndecodableEventIsSetAside(s scene) {
	r := s.replica()
	raw := openAs[[]byte](s, r, nil, outbox.Paused())
	for _, event := range []string{`"before"`, `{"another": "type"}`, `"after"`} {
		_, err := raw.Post(s.Context(), []byte(event))
		s.must(err)
	}
	var to target
	box := s.open(r, to.take)
	s.drain(box)
	s.wantInAnyOrder(&to, "before", "after")
	if left := s.list(box, outbox.StateFailed); len(left) != 1 || !strings.Contains(left[0].Reason, "does not decode") || string(left[0].Data) != `{"another": "type"}` {
		s.Errorf("left: %+v", left)
	}
}

func attemptsSlowWhileTheTargetIsDown(s scene) {
	var to target
	var log logBook
	var up atomic.Bool
	var refused atomic.Int64
	r := s.replica(log.option())
	paused, events := s.open(r, nil, outbox.Paused()), numbered("e", 300)
	tx := s.begin(r)
	for _, event := range events {
		s.postTx(paused, tx, event)
	}
	s.must(tx.Commit())

	began := time.Now()
	box := s.open(r, func(ctx context.Context, event string) error {
		if up.Load() {
			return to.take(ctx, event)
		}
		refused.Add(1)
		return errors.New("connection refused")
	}, outbox.Backoff(time.Millisecond, time.Second))
	s.eventually("it slows down", func() bool { return log.has("trickle") })
	time.Sleep(500 * time.Millisecond)
	// Each of two queues loses a round or two of its workers. Together they then make at most 40 attempts a second.
	if n := refused.Load(); n > 130+int64(40*time.Since(began).Seconds()) {
		s.Errorf("%d attempts in %v", n, time.Since(began))
	}
	up.Store(true)
	s.drain(box)
	s.wantInAnyOrder(&to, events...)
}

func everyEventIsListed(s scene) {
	r := s.replica()
	box := s.open(r, func(context.Context, string) error { return onceward.Permanent(errors.New("refused")) })
	failing, waiting := numbered("f", 150), numbered("w", 150) // each more than a page
	tx := s.begin(r)
	for i := range failing {
		s.postTx(box, tx, failing[i], outbox.ID(failing[i]))
		s.postTx(box, tx, waiting[i], outbox.ID(waiting[i]), outbox.After(time.Hour))
	}
	s.must(tx.Commit())
	s.eventually("half have failed", func() bool { stats, _ := box.Stats(s.Context()); return stats.Failed == 150 && stats.Pending == 150 })
	ids := func(states ...outbox.State) (ids []string) {
		for _, e := range s.list(box, states...) {
			ids = append(ids, e.ID)
		}
		return ids
	}
	if got := ids(outbox.StatePending); !slices.Equal(got, waiting) {
		s.Errorf("pending: %q", got)
	}
	if got := ids(outbox.StateFailed); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(failing))) {
		s.Errorf("failed: %q", got)
	}
	s.must(box.Discard(s.Context(), failing...))
	if got := ids(); !slices.Equal(got, waiting) {
		s.Errorf("after the discard: %q", got)
	}
}

func oneOfARetryAndADiscardWins(s scene) {
	r := s.replica()
	box := s.open(r, nil, outbox.Paused())
	ids := numbered("e", 30)
	for _, id := range ids {
		s.post(box, id, outbox.ID(id))
	}
	s.sql(r, "UPDATE $outbox SET state = 2")
	for _, id := range ids {
		retried := make(chan error)
		go func() { retried <- box.Retry(s.Context(), id) }()
		discardErr, retryErr := box.Discard(s.Context(), id), <-retried
		if gone := s.find(box, id).State == outbox.StateAbsent; gone != (discardErr == nil) || gone == (retryErr == nil) {
			s.Fatalf("gone: %v, after Discard returned %v and Retry %v", gone, discardErr, retryErr)
		}
	}
}

func failingEventsDoNotStarveASoundOne(s scene) {
	r := s.replica()
	paused, tx := s.open(r, nil, outbox.Paused()), s.begin(r)
	for _, event := range numbered("e", 61) {
		s.postTx(paused, tx, event)
	}
	s.must(tx.Commit())
	var to target
	s.open(r, func(ctx context.Context, event string) error {
		if outbox.AttemptFrom(ctx).Number == 1 {
			_ = to.take(ctx, event)
		}
		return errors.New("never")
	}, outbox.Backoff(time.Second, time.Minute))
	s.eventually("each has had a first attempt", func() bool { return len(to.got()) == 61 })
}

func aReplicaWithoutTheKeyLeavesEventsToOthers(s scene) {
	var to target
	keyed := s.replica(onceward.Encrypt(newKey()))
	id := s.post(s.open(keyed, nil, outbox.Paused()), "secret")
	keyless := s.open(s.replica(), to.take, outbox.Backoff(time.Second, time.Second))
	s.eventually("it has been tried", func() bool { return s.find(keyless, id).Reason != "" })
	s.must(keyless.Close())
	s.drain(s.open(keyed, to.take))
	s.want(&to, "secret")
}
