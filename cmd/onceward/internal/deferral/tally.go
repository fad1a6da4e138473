package deferral

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	// A count serves for shortestCount, or for ten times as long as it took.
	shortestCount = 250 * time.Millisecond
	countTimeout  = 30 * time.Second
	// A queue of longQueue events is slow to count. While it is under half full, a count
	// serves its posts longCount times as long as it would otherwise.
	longQueue = 1000
	longCount = 25
)

// A tally keeps a shared queue within a limit. Counting reads every row, so it is done on
// demand and for a tenth of the time at most. In between, this replica adds its own posts.
type tally struct {
	limit int64
	count func(context.Context) (Backlog, error)
	open  context.Context
	close context.CancelFunc

	mu       sync.Mutex // owns the rest
	last     Backlog
	fault    error // of the latest count
	at       time.Time
	serves   time.Duration
	counting chan struct{} // nil between counts
	// Running totals of the bytes whose posts have begun, have ended, and had ended when last was begun.
	reserved, written, counted int64
}

func newTally(limit int64, count func(context.Context) (Backlog, error)) *tally {
	t := &tally{limit: limit, count: count}
	t.open, t.close = context.WithCancel(context.Background())
	return t
}

// read returns the last count, even with an error. Under steady use, the next
// one is made in the background, and nobody waits for it.
func (t *tally) read(ctx context.Context) (Backlog, error) {
	t.mu.Lock()
	age := time.Since(t.at)
	t.recountAfter(t.serves)
	counting, stale := t.counting, age >= 2*t.serves
	t.mu.Unlock()
	if stale {
		select {
		case <-counting:
		case <-ctx.Done():
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.fault != nil {
		return t.last, t.fault
	}
	return t.last, ctx.Err()
}

// recountAfter starts a count if the last one is that old. It needs mu.
func (t *tally) recountAfter(age time.Duration) {
	if time.Since(t.at) >= age && t.counting == nil {
		t.counting = make(chan struct{})
		go t.recount(t.written)
	}
}

// held is what the queue holds, as far as this replica knows. It needs mu.
func (t *tally) held() int64 { return t.last.Bytes + t.reserved - t.counted }

// refresh makes the count fit for a post. In a long queue with room, the post
// does not wait for that, or its time would grow with the backlog.
func (t *tally) refresh(ctx context.Context, size int64) error {
	t.mu.Lock()
	long := t.fault == nil && t.last.Pending+t.last.Failed >= longQueue && t.held()+size <= t.limit
	if long && t.held() < t.limit/2 {
		t.recountAfter(longCount * t.serves)
	} else if long {
		t.recountAfter(t.serves)
	}
	t.mu.Unlock()
	if long {
		return nil
	}
	_, err := t.read(ctx)
	return err
}

func (t *tally) recount(written int64) {
	ctx, cancel := context.WithTimeout(t.open, countTimeout)
	defer cancel()
	began := time.Now()
	backlog, err := t.count(ctx)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.fault, t.at, t.serves = err, time.Now(), shortestCount
	if err == nil {
		t.last, t.counted, t.serves = backlog, written, max(shortestCount, 10*time.Since(began))
	}
	close(t.counting)
	t.counting = nil
}

// expire has the next read count anew, so that an operator sees what an action did.
func (t *tally) expire() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.at = time.Time{}
}

// reserve takes room for a post. Call written when that has ended, well or not.
func (t *tally) reserve(ctx context.Context, size int64) (written func(), err error) {
	if size > t.limit {
		return nil, fmt.Errorf("%w: it has %d bytes, and the limit is %d", errTooLarge, size, t.limit)
	}
	if err := t.refresh(ctx, size); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if held := t.held(); held+size > t.limit {
		return nil, fmt.Errorf("%w: it holds %d bytes of %d", errFull, held, t.limit)
	}
	t.reserved += size
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.written += size
	}, nil
}
