package outbox_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/outbox"
)

func aKeyRunsInOrderOnTwoReplicas(s scene) {
	var to target
	var running sync.Map
	process := func(ctx context.Context, event string) error {
		if _, busy := running.LoadOrStore(event[0], true); busy {
			s.Errorf("%s overlaps another of its key", event)
		}
		defer running.Delete(event[0])
		time.Sleep(time.Millisecond)
		if strings.HasSuffix(event, "3") && outbox.AttemptFrom(ctx).Number == 1 {
			return errors.New("later")
		}
		return to.take(ctx, event)
	}
	r := s.replica()
	one, two := s.open(r, process), s.open(s.replica(), process)
	tx := s.begin(r)
	for _, event := range numbered("t", 140) { // more than are sorted at once
		s.postTx(one, tx, event, outbox.InOrder("t"))
	}
	s.must(tx.Commit())
	for i := range 15 {
		for _, key := range []string{"a", "b"} {
			s.post([]*outbox.Outbox[string]{one, two}[i%2], fmt.Sprint(key, i), outbox.InOrder(key))
		}
	}
	s.drain(one)
	for key, n := range map[string]int{"a": 15, "b": 15, "t": 140} {
		got := slices.DeleteFunc(to.got(), func(event string) bool { return event[:1] != key })
		if !slices.Equal(got, numbered(key, n)) {
			s.Errorf("key %s ran as %q", key, got)
		}
	}
}

func aFailedEventHoldsUpOnlyItsKey(s scene) {
	var to target
	var mended atomic.Bool
	box := s.open(s.replica(), func(ctx context.Context, event string) error {
		if strings.HasPrefix(event, "bad") && !mended.Load() {
			return onceward.Permanent(errors.New("refused"))
		}
		return to.take(ctx, event)
	})
	badA, badB := s.post(box, "bad a", outbox.InOrder("a")), s.post(box, "bad b", outbox.InOrder("b"))
	behind := s.post(box, "a", outbox.InOrder("a"))
	s.post(box, "b", outbox.InOrder("b"))
	s.post(box, "c", outbox.InOrder("c"))
	s.drain(box)
	s.want(&to, "c")
	if err := box.Discard(s.Context(), badB, behind); !errors.Is(err, outbox.ErrNotFailed) || len(s.list(box, outbox.StateFailed)) != 2 {
		s.Fatalf("discarding a pending event: %v", err)
	}

	s.must(box.Discard(s.Context(), badB))
	s.drain(box)
	mended.Store(true)
	s.must(box.Retry(s.Context(), badA))
	s.drain(box)
	s.want(&to, "c", "b", "bad a", "a")
}

func aWaitingEventHoldsUpOnlyItsKey(s scene) {
	var to target
	box := s.open(s.replica(), func(ctx context.Context, event string) error {
		if event == "stuck" {
			return errors.New("later")
		}
		return to.take(ctx, event)
	})
	stuck := s.post(box, "stuck", outbox.InOrder("a"))
	s.post(box, "behind", outbox.InOrder("a"))
	s.eventually("it has failed often", func() bool { return s.find(box, stuck).Attempts > 10 })
	others := numbered("b", 20)
	for _, event := range others {
		s.post(box, event, outbox.InOrder("b"))
	}
	s.eventually("the others are done", func() bool { return len(to.got()) >= len(others) })
	s.want(&to, others...)
}

// The event that was posted first commits while the other runs, and must wait for it.
func aLateCommitKeepsItsKeyInSingleFile(s scene) {
	var to target
	started, finish := make(chan struct{}), make(chan struct{})
	r := s.replica()
	box := s.open(r, func(ctx context.Context, event string) error {
		if event == "early" {
			close(started)
			<-finish
		}
		return to.take(ctx, event)
	})
	tx := s.begin(r)
	s.postTx(box, tx, "late", outbox.InOrder("k"))
	s.post(box, "early", outbox.InOrder("k"))
	<-started
	s.must(tx.Commit())
	s.post(box, "other key", outbox.InOrder("j"))
	s.eventually("the other key has run", func() bool { return len(to.got()) > 0 })
	close(finish)
	s.drain(box)
	s.want(&to, "other key", "early", "late")
}
