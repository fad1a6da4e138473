package onceward

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A duplicate polls the store, as the owner may be in another process. An owner
// in this one wakes it sooner.
const (
	firstPoll = 2 * time.Millisecond
	lastPoll  = 200 * time.Millisecond
)

// waiters holds the duplicates that are waiting in this process.
type waiters struct {
	count atomic.Int64 // lets an owner skip mu when nobody waits

	mu    sync.Mutex
	byKey map[id]map[chan struct{}]struct{} // under mu
}

func (ws *waiters) add(i id) chan struct{} {
	woken := make(chan struct{}, 1)
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.byKey == nil {
		ws.byKey = map[id]map[chan struct{}]struct{}{}
	}
	if ws.byKey[i] == nil {
		ws.byKey[i] = map[chan struct{}]struct{}{}
	}
	ws.byKey[i][woken] = struct{}{}
	ws.count.Add(1)
	return woken
}

func (ws *waiters) remove(i id, woken chan struct{}) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	delete(ws.byKey[i], woken)
	if len(ws.byKey[i]) == 0 {
		delete(ws.byKey, i)
	}
	ws.count.Add(-1)
}

func (ws *waiters) wake(i id) {
	if ws.count.Load() == 0 {
		return
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for woken := range ws.byKey[i] {
		select {
		case woken <- struct{}{}:
		default:
		}
	}
}

// A waiter paces one duplicate. Its zero value has not waited yet.
type waiter struct {
	call  *Call
	woken chan struct{}
	poll  time.Duration
}

// pause returns true when it is time to look at the store again, and false when
// the wait or the context is over.
func (w *waiter) pause(ctx context.Context, c *Call) bool {
	w.poll = min(max(2*w.poll, firstPoll), lastPoll)
	delay := w.poll
	if c.settings.limitWait {
		delay = min(delay, c.settings.wait-time.Since(c.start))
		if delay <= 0 {
			return false
		}
	}
	if w.call == nil {
		w.call, w.woken = c, c.guard.waiters.add(c.id)
	}
	timer := time.NewTimer(delay)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-w.woken:
	case <-timer.C:
	}
	return true
}

func (w *waiter) stop() {
	if w.call != nil {
		w.call.guard.waiters.remove(w.call.id, w.woken)
	}
}
