package journal

import (
	"container/heap"
	"context"
	"math"
	"sync"
	"time"

	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/journal/internal/wal"
)

// A schedule decides which event is tried in the background, and when.
type schedule struct {
	workers int
	backoff backoff.Policy
	epoch   time.Time
	changed chan struct{}

	mu       sync.Mutex // owns the rest, and the Due of each queued entry
	queue    queue
	resting  queue // those whose target named a time, which no success brings forward
	suspects []*wal.Entry
	alone    bool // a suspect is running
	running  int
	added    time.Duration // counts up from far in the past, so that new events go first, in order

	target    backoff.Health
	nextProbe time.Duration
	nextRush  time.Duration
	newest    bool // whether the last probe looked for the newest event
}

func newSchedule(workers int, delays backoff.Policy) *schedule {
	return &schedule{
		workers: workers, backoff: delays, epoch: time.Now(), changed: make(chan struct{}, 1), added: math.MinInt64,
	}
}

func (s *schedule) now() time.Duration { return time.Since(s.epoch) }

// change applies fn under mu, and has next look again.
func (s *schedule) change(fn func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fn()
	s.wake()
}

func (s *schedule) wake() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *schedule) add(e *wal.Entry) {
	s.change(func() {
		s.added++
		e.Due = s.added
		heap.Push(&s.queue, e)
	})
}

// retry queues an event again, after its backoff or the given rest, whichever is longer.
func (s *schedule) retry(e *wal.Entry, failures int, rest time.Duration) {
	s.change(func() {
		e.Due = s.now() + max(s.backoff.Delay(failures), rest)
		if rest > 0 {
			heap.Push(&s.resting, e)
		} else {
			heap.Push(&s.queue, e)
		}
	})
}

// first returns the queue whose head is due first, which is empty only if both are.
func (s *schedule) first() *queue {
	if len(s.resting) > 0 && (len(s.queue) == 0 || s.resting[0].Due < s.queue[0].Due) {
		return &s.resting
	}
	return &s.queue
}

func (s *schedule) addSuspect(e *wal.Entry) { s.change(func() { s.suspects = append(s.suspects, e) }) }

func (s *schedule) workerDone() { s.change(func() { s.running, s.alone = s.running-1, false }) }

// allowsPosters reports whether a poster may make the first attempt.
func (s *schedule) allowsPosters() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.target.Hanging() && !s.alone && len(s.suspects) == 0
}

// failed reports whether the target has just gone down.
func (s *schedule) failed(timedOut bool) (wentDown bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.target.Failed(timedOut)
}

// succeeded brings all retries forward if the target was down. It does so at most
// once in the longest delay, lest events that always fail cause a storm.
func (s *schedule) succeeded() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.target.Down() {
		if now := s.now(); now >= s.nextRush {
			s.nextRush = now + s.backoff.Cap
			for _, e := range s.queue {
				e.Due = min(e.Due, now) // the heap's order still holds
			}
		}
		s.wake()
	}
	s.target = backoff.Health{}
}

// next waits until an event is due and a worker is free. It returns nil once ctx
// has ended.
func (s *schedule) next(ctx context.Context) *wal.Entry {
	for ctx.Err() == nil {
		e, wait := s.take()
		if e != nil {
			return e
		}
		var due <-chan time.Time
		if wait > 0 {
			due = time.After(wait)
		}
		select {
		case <-ctx.Done():
		case <-s.changed:
		case <-due:
		}
	}
	return nil
}

// take returns an event, or how long to wait for one: zero for a change.
func (s *schedule) take() (e *wal.Entry, wait time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	oneAtATime, first := s.alone || len(s.suspects) > 0, s.first()
	switch {
	case s.running >= s.workers, oneAtATime && s.running > 0:
		return nil, 0
	case len(s.suspects) > 0:
		e, s.suspects, s.alone = s.suspects[0], s.suspects[1:], true
	case len(*first) == 0:
		return nil, 0
	default:
		now, due := s.now(), (*first)[0].Due
		if s.target.Down() {
			due = max(due, s.nextProbe)
		}
		if due > now {
			return nil, due - now
		}
		e = s.pop(first)
		s.nextProbe = now + s.target.Pause(s.backoff)
	}
	s.running++
	return e, 0
}

// pop takes the head of q. While the target is down, every other probe takes the newest untried
// event instead, in case it is the old ones that are at fault. It needs mu.
func (s *schedule) pop(q *queue) *wal.Entry {
	chosen := 0
	s.newest = s.target.Down() && !s.newest
	if s.newest {
		for i, e := range *q {
			if e.Due <= s.added && e.Due > (*q)[chosen].Due {
				chosen = i
			}
		}
	}
	return heap.Remove(q, chosen).(*wal.Entry)
}

// A queue is a heap of events, by when they are due.
type queue []*wal.Entry

func (q queue) Len() int           { return len(q) }
func (q queue) Less(i, j int) bool { return q[i].Due < q[j].Due }
func (q queue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(e any)        { *q = append(*q, e.(*wal.Entry)) }

func (q *queue) Pop() any {
	last := len(*q) - 1
	e := (*q)[last]
	(*q)[last], *q = nil, (*q)[:last]
	return e
}
