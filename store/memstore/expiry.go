package memstore

import (
	"math"
	"time"
	"weak"
)

const (
	never time.Duration = math.MaxInt64

	// A sweep reads its whole shard. Spacing sweeps by the shard's size bounds the
	// share of time that they take, however many keys there are.
	minSweepGap      = time.Second
	sweepGapPerEntry = time.Millisecond
)

// expiry returns the first moment at which e is not live.
func (e *entry) expiry() time.Duration {
	written, ttl := e.written(), e.ttl()
	if ttl <= 0 || ttl > never-written {
		return never
	}
	return written + ttl
}

// expect sees to it that a sweep follows the given expiry. It is called under mu.
func (sh *shard) expect(expiry, now time.Duration) {
	if int64(expiry) < sh.soonest.Load() {
		sh.soonest.Store(int64(expiry))
		sh.schedule(expiry, now)
	}
}

// schedule sets the timer, unless it fires soon enough. It is called under mu.
func (sh *shard) schedule(expiry, now time.Duration) {
	due := max(expiry, now+max(minSweepGap, time.Duration(sh.entries.count)*sweepGapPerEntry))
	if sh.due != 0 && sh.due <= due {
		return
	}
	sh.due = due
	if sh.sweeper != nil {
		sh.sweeper.Reset(due - now)
		return
	}
	// Through a strong pointer, the timer would keep an abandoned store alive.
	ref := weak.Make(sh)
	sh.sweeper = time.AfterFunc(due-now, func() {
		if sh := ref.Value(); sh != nil {
			sh.sweep()
		}
	})
}

// sweep removes the expired entries, and sets the timer if others can expire. It
// runs only on a shard that has had an expiry, and so has a timer.
func (sh *shard) sweep() {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	now, soonest := sh.store.now(), never
	sh.entries.removeIf(func(e *entry) bool {
		if expiry := e.expiry(); expiry > now {
			soonest = min(soonest, expiry)
			return false
		}
		sh.release(e)
		return true
	})

	sh.sweeper.Stop()
	sh.due = 0
	sh.soonest.Store(int64(soonest))
	if soonest != never {
		sh.schedule(soonest, now)
	}
}
