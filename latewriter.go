package onceward

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward/internal/backoff"
)

const (
	// These bound memory in an outage. Past either no claim is sent, since a claim
	// of unknown fate could not be released. Calls that are running still get in.
	maxOwed      = 10_000
	maxOwedBytes = 64 << 20
	// Past this, even those calls get in only without their results.
	maxHeldBytes = 2 * maxOwedBytes

	// This much is tried together.
	lateBatch      = 64
	lateBatchBytes = 16 << 20

	// A result over probeSize is given up once the store has refused it this often
	// and this long, each time while it took a small write.
	maxRefusals   = 3
	refusalWindow = time.Second
)

var (
	lateBackoff = backoff.Policy{First: 20 * time.Millisecond, Cap: time.Second}

	errTooMuchOwed = NotDone(fmt.Errorf("the ended calls that are waiting to be recorded have reached %d, or %d MiB", maxOwed, maxOwedBytes>>20))
	errAbandoned   = errors.New("the Guard shut down before the store came back")
)

// A lateWriter holds the closings that the store has not taken, and retries them
// on one goroutine, which runs only while there are some.
type lateWriter struct {
	guard *Guard
	ctx   context.Context // ends when Shutdown gives up
	stop  context.CancelFunc
	size  atomic.Int64 // lets a call skip mu when nothing is owed
	bytes atomic.Int64 // of the records that are owed

	mu       sync.Mutex
	owed     map[id]map[uint64]closing // by key, then owner; under mu
	draining bool                      // under mu
	drained  sync.WaitGroup            // added to under mu
}

func (l *lateWriter) init(g *Guard) {
	l.guard, l.owed = g, map[id]map[uint64]closing{}
	l.ctx, l.stop = context.WithCancel(context.Background())
}

func (l *lateWriter) admit() error {
	if l.size.Load() >= maxOwed || l.bytes.Load() >= maxOwedBytes {
		return errTooMuchOwed
	}
	return nil
}

// add is called from within a call that the Guard has admitted.
func (l *lateWriter) add(ctx context.Context, w closing) {
	if size := len(w.rec.Data); w.isOutcome() && size > probeSize && l.bytes.Load()+int64(size) > maxHeldBytes {
		reason := fmt.Sprintf("the store was down, and %d MiB of other results were waiting for it", maxHeldBytes>>20)
		w = w.withoutResult(reason)
		l.guard.emit(ctx, time.Time{}, w.id().event(KindResultNotKept, w.attempt, errors.New(reason)))
	}
	if !l.put(w) {
		l.guard.emit(ctx, time.Time{}, w.id().event(KindRecordLost, w.attempt, errAbandoned))
	}
}

func (l *lateWriter) put(w closing) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return false
	}
	if l.owed[w.id()] == nil {
		l.owed[w.id()] = map[uint64]closing{}
	}
	w.retry = true
	l.owed[w.id()][w.owner] = w
	l.size.Add(1)
	l.bytes.Add(int64(len(w.rec.Data)))
	if !l.draining {
		token := newVersion()
		l.draining = l.guard.enter(token, true)
		l.drained.Go(func() {
			defer l.guard.leave(token)
			l.drain()
		})
	}
	return true
}

func (l *lateWriter) remove(w closing) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	held, found := l.owed[w.id()][w.owner]
	if !found {
		return false
	}
	delete(l.owed[w.id()], w.owner)
	if len(l.owed[w.id()]) == 0 {
		delete(l.owed, w.id())
	}
	l.size.Add(-1)
	l.bytes.Add(-int64(len(held.rec.Data)))
	return true
}

// update replaces the write that w was made from, if that is still owed.
func (l *lateWriter) update(w closing) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	held, found := l.owed[w.id()][w.owner]
	if found {
		l.owed[w.id()][w.owner] = w
		l.bytes.Add(int64(len(w.rec.Data) - len(held.rec.Data)))
	}
	return found
}

// retry tries a write again, and reports whether that got anywhere. A result that
// will never fit, as under a packet limit or on a disk that is nearly full, is
// recorded as not kept: otherwise its key would turn to doubt.
func (l *lateWriter) retry(w closing) (progress bool) {
	err := l.try(l.ctx, w)
	if err == nil || !w.isOutcome() || len(w.rec.Data) <= probeSize || errors.Is(err, ErrInProgress) {
		return err == nil
	}
	switch {
	case l.guard.probe(l.ctx) != nil:
		w.refusals = 0
	case w.refusals == 0:
		w.refusals, w.firstRefusal = 1, time.Now()
	default:
		w.refusals++
	}
	if w.refusals < maxRefusals || time.Since(w.firstRefusal) < refusalWindow {
		l.update(w)
		return false
	}
	reason := fmt.Sprintf("the store refused its %d bytes", len(w.rec.Data))
	if l.update(w.withoutResult(reason)) {
		l.guard.emit(l.ctx, time.Time{}, w.id().event(KindResultNotKept, w.attempt, fmt.Errorf("%s: %w", reason, err)))
	}
	return true
}

func (l *lateWriter) try(ctx context.Context, w closing) error {
	err := w.write(ctx, l.guard)
	if err == nil && l.remove(w) && w.kind != kindReleased {
		l.guard.emit(ctx, time.Time{}, w.id().event(KindRecorded, w.attempt, nil))
	}
	return err
}

// flush writes what is owed for one key. With an error, it returns the write
// that failed.
func (l *lateWriter) flush(ctx context.Context, i id) (closing, error) {
	for l.size.Load() > 0 {
		w, found := l.find(i)
		if !found {
			break
		}
		if err := l.try(ctx, w); err != nil {
			return w, err
		}
	}
	return closing{}, nil
}

// find prefers an outcome to a release.
func (l *lateWriter) find(i id) (w closing, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, owed := range l.owed[i] {
		if !found || w.kind == kindReleased {
			w, found = owed, true
		}
	}
	return w, found
}

func (l *lateWriter) drain() {
	for failures := 0; ; {
		batch := l.next()
		if len(batch) == 0 {
			return
		}
		var progress atomic.Bool
		var tries sync.WaitGroup
		for _, w := range batch {
			tries.Go(func() {
				if l.retry(w) {
					progress.Store(true)
				}
			})
		}
		tries.Wait()
		failures++
		if progress.Load() {
			failures = 0
		} else {
			backoff.Sleep(l.ctx, lateBackoff.Delay(failures))
		}
	}
}

// next returns some writes in the map's random order, so that ones that keep
// failing starve no others. If it returns none, the drain is over.
func (l *lateWriter) next() (batch []closing) {
	l.mu.Lock()
	defer l.mu.Unlock()
	size := 0
	for _, owners := range l.owed {
		if len(batch) >= lateBatch || size >= lateBatchBytes || l.ctx.Err() != nil {
			break
		}
		for _, w := range owners {
			batch, size = append(batch, w), size+len(w.rec.Data)
		}
	}
	l.draining = len(batch) > 0
	return batch
}

// abandon stops the retries for good, and logs and counts what is left.
func (l *lateWriter) abandon() (unrecorded int) {
	l.mu.Lock()
	l.stop()
	l.mu.Unlock()
	l.drained.Wait()

	l.mu.Lock()
	left := l.owed
	l.owed = map[id]map[uint64]closing{}
	l.size.Store(0)
	l.bytes.Store(0)
	l.mu.Unlock()
	for i, owners := range left {
		for _, w := range owners {
			l.guard.emit(l.ctx, time.Time{}, i.event(KindRecordLost, w.attempt, errAbandoned))
			unrecorded++
		}
	}
	return unrecorded
}
