package outbox_test

import (
	"context"
	"errors"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/outbox"
)

func aLeaseIsRenewed(s scene) {
	const lease = 2 * time.Second
	var to target
	process := func(ctx context.Context, event string) error {
		_ = to.take(ctx, event)
		time.Sleep(lease + lease/4)
		return nil
	}
	box := s.open(s.replica(onceward.Lease(lease)), process)
	s.open(s.replica(onceward.Lease(lease)), process)
	s.post(box, "long")
	s.drain(box)
	s.want(&to, "long")
}

// A replica loses its link during an attempt, and reports on it while another has the event.
func aLateWordCountsForNothing(s scene) {
	linked, relay := s.behindRelay()
	var started, lost, taken target
	speak, finish := make(chan struct{}), make(chan struct{})
	cutOff := s.open(linked.replica(onceward.Lease(time.Second), onceward.StoreTimeout(time.Second)), func(ctx context.Context, event string) error {
		_ = started.take(ctx, event)
		<-ctx.Done()
		if errors.Is(context.Cause(ctx), onceward.ErrLeaseLost) {
			_ = lost.take(ctx, event)
		}
		<-speak
		return map[string]error{"failed": onceward.Permanent(errors.New("refused")), "later": errors.New("later")}[event]
	})
	poster := s.open(s.replica(), nil, outbox.Paused())
	events := []string{"done", "failed", "later"}
	for _, event := range events {
		s.post(poster, event, outbox.ID(event))
	}
	s.eventually("all have started", func() bool { return len(started.got()) == 3 })
	relay.BlackHole()
	box := s.open(s.replica(), func(ctx context.Context, event string) error {
		_ = taken.take(ctx, event)
		<-finish
		return nil
	})
	s.eventually("all have moved", func() bool { return len(taken.got()) == 3 && len(lost.got()) == 3 })

	relay.Heal()
	relay.Cut()
	close(speak)
	s.must(cutOff.Shutdown(s.Context()))
	for _, event := range events {
		if e := s.find(box, event); !e.Running || e.Reason != "" {
			s.Errorf("%s after the late word: %+v", event, e)
		}
	}
	close(finish)
	s.drain(box)
	s.wantInAnyOrder(&taken, events...)
}

func closeHandsEventsOn(s scene) {
	var started, to target
	first := s.open(s.replica(onceward.Lease(time.Hour)), func(ctx context.Context, event string) error {
		_ = started.take(ctx, event)
		<-ctx.Done()
		return ctx.Err()
	}, outbox.Workers(2), outbox.MaxAttempts(1), outbox.Timeout(time.Hour))
	events := numbered("e", 5)
	for _, event := range events {
		s.post(first, event)
	}
	s.eventually("both workers are busy", func() bool { return len(started.got()) == 2 })
	s.must(first.Close())
	if _, err := first.Post(s.Context(), "too late"); !errors.Is(err, outbox.ErrClosed) {
		s.Errorf("a post after Close returned %v", err)
	}
	s.drain(s.open(s.replica(), to.take))
	s.wantInAnyOrder(&to, events...)
}

func shutdownLetsAttemptsFinish(s scene) {
	started := make(chan struct{})
	var box *outbox.Outbox[string]
	box = s.open(s.replica(), func(ctx context.Context, _ string) error {
		close(started)
		time.Sleep(100 * time.Millisecond)
		_, err := box.Post(ctx, "follow-up", outbox.ID("follow-up"), outbox.After(time.Hour))
		return err
	})
	s.post(box, "first")
	<-started
	s.must(box.Shutdown(s.Context()))
	if left := s.list(s.open(s.replica(), nil, outbox.Paused())); len(left) != 1 || left[0].ID != "follow-up" {
		s.Errorf("left: %+v", left)
	}
}

func shutdownTellsOfAnOutcomeThatWasNotRecorded(s scene) {
	linked, relay := s.behindRelay()
	ran := make(chan struct{})
	box := s.open(linked.replica(onceward.StoreTimeout(time.Second)), func(context.Context, string) error {
		relay.BlackHole()
		close(ran)
		return nil
	})
	s.post(box, "e", outbox.After(100*time.Millisecond))
	<-ran
	ctx, cancel := context.WithTimeout(s.Context(), 100*time.Millisecond)
	defer cancel()
	if err := box.Shutdown(ctx); err == nil {
		s.Error("Shutdown returned nil, and the event will run again")
	}
	relay.Cut()
}
