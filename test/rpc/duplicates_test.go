package rpc_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
)

// hold makes the handler wait for release, and fail if its context has ended by then.
func (s *shop) hold() (started <-chan struct{}, release func()) {
	entered, released := make(chan struct{}), make(chan struct{})
	enter := sync.OnceFunc(func() { close(entered) })
	s.work = func(ctx context.Context, _ int32) error {
		enter()
		select {
		case <-released:
		case <-s.t.Context().Done():
		}
		return ctx.Err()
	}
	return entered, func() { close(released) }
}

func TestConcurrentDuplicatesShareOneRun(t *testing.T) {
	eachLibrary(t, func(t *testing.T, s *shop) {
		started, release := s.hold()
		s.open(options{wait: new(time.Minute)})
		answers := make([]answer, 16)
		var wg sync.WaitGroup
		for i := range answers {
			wg.Go(func() { answers[i] = s.create(lamp("k")) })
		}
		<-started
		release()
		wg.Wait()

		fresh := 0
		for _, a := range answers {
			s.wantReceipt(a, 1, a.replayed())
			if !a.replayed() {
				fresh++
			}
		}
		if fresh != 1 {
			t.Errorf("%d answers are not marked as replays; want 1", fresh)
		}
		s.wantRuns(1)
	})
}

func TestADuplicateThatCannotWaitIsToldToRetry(t *testing.T) {
	eachLibrary(t, func(_ *testing.T, s *shop) {
		started, release := s.hold()
		s.open(options{wait: new(time.Duration(0))})
		var wg sync.WaitGroup
		wg.Go(func() { s.wantReceipt(s.create(lamp("k")), 1, false) })
		<-started
		s.wantRefusal(s.create(lamp("k")), codes.Unavailable, "in-progress")
		release()
		wg.Wait()
		s.wantReceipt(s.create(lamp("k")), 1, true)
	})
}

func TestTheHandlerOutlivesAClientThatGivesUp(t *testing.T) {
	eachLibrary(t, func(t *testing.T, s *shop) {
		started, release := s.hold()
		s.open(options{wait: new(time.Minute)})
		ctx, giveUp := context.WithCancel(t.Context())
		var wg sync.WaitGroup
		wg.Go(func() { s.client.call(ctx, create, lamp("k"), nil) })
		<-started
		giveUp()
		wg.Wait()
		<-(*s.request.Load()).Done()
		release()
		s.wantReceipt(s.create(lamp("k")), 1, true)
	})
}
