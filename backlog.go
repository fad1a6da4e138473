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
	maxBacklog      = 10_000
	maxBacklogBytes = 64 << 20
	// Past this, even those calls get in only without their results.
	maxHeldBytes = 2 * maxBacklogBytes

	// This much is tried together.
	backlogBatch      = 64
	backlogBatchBytes = 16 << 20

	// A result over probeSize is given up once the store has refused it this often
	// and this long, each time while it took a small write.
	maxRefusals   = 3
	refusalWindow = time.Second
)

var (
	backlogBackoff = backoff.Policy{First: 20 * time.Millisecond, Cap: time.Second}

	errBacklogFull = NotDone(fmt.Errorf("the ended calls that are waiting to be recorded have reached %d, or %d MiB", maxBacklog, maxBacklogBytes>>20))
	errAbandoned   = errors.New("the Guard shut down before the store came back")
)

// A backlog holds the closings that the store has not taken, and retries them
// on one goroutine, which runs only while there are some.
type backlog struct {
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

func (b *backlog) init(g *Guard) {
	b.guard, b.owed = g, map[id]map[uint64]closing{}
	b.ctx, b.stop = context.WithCancel(context.Background())
}

func (b *backlog) admit() error {
	if b.size.Load() >= maxBacklog || b.bytes.Load() >= maxBacklogBytes {
		return errBacklogFull
	}
	return nil
}

// add is called from within a call that the Guard has admitted.
func (b *backlog) add(ctx context.Context, w closing) {
	if size := len(w.rec.Data); w.isOutcome() && size > probeSize && b.bytes.Load()+int64(size) > maxHeldBytes {
		reason := fmt.Sprintf("the store was down, and %d MiB of other results were waiting for it", maxHeldBytes>>20)
		w = w.withoutResult(reason)
		b.guard.emit(ctx, time.Time{}, w.id().event(KindResultNotKept, w.attempt, errors.New(reason)))
	}
	if !b.put(w) {
		b.guard.emit(ctx, time.Time{}, w.id().event(KindRecordLost, w.attempt, errAbandoned))
	}
}

func (b *backlog) put(w closing) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ctx.Err() != nil {
		return false
	}
	if b.owed[w.id()] == nil {
		b.owed[w.id()] = map[uint64]closing{}
	}
	w.retry = true
	b.owed[w.id()][w.owner] = w
	b.size.Add(1)
	b.bytes.Add(int64(len(w.rec.Data)))
	if !b.draining {
		token := newVersion()
		b.draining = b.guard.enter(token, true)
		b.drained.Go(func() {
			defer b.guard.leave(token)
			b.drain()
		})
	}
	return true
}

func (b *backlog) remove(w closing) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	held, found := b.owed[w.id()][w.owner]
	if !found {
		return false
	}
	delete(b.owed[w.id()], w.owner)
	if len(b.owed[w.id()]) == 0 {
		delete(b.owed, w.id())
	}
	b.size.Add(-1)
	b.bytes.Add(-int64(len(held.rec.Data)))
	return true
}

// update replaces the write that w was made from, if that is still owed.
func (b *backlog) update(w closing) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	held, found := b.owed[w.id()][w.owner]
	if found {
		b.owed[w.id()][w.owner] = w
		b.bytes.Add(int64(len(w.rec.Data) - len(held.rec.Data)))
	}
	return found
}

// retry tries a write again, and reports whether that got anywhere. A result that
// will never fit, as under a packet limit or on a disk that is nearly full, is
// recorded as not kept: otherwise its key would turn to doubt.
func (b *backlog) retry(w closing) (progress bool) {
	err := b.try(b.ctx, w)
	if err == nil || !w.isOutcome() || len(w.rec.Data) <= probeSize || errors.Is(err, ErrInProgress) {
		return err == nil
	}
	switch {
	case b.guard.probe(b.ctx) != nil:
		w.refusals = 0
	case w.refusals == 0:
		w.refusals, w.firstRefusal = 1, time.Now()
	default:
		w.refusals++
	}
	if w.refusals < maxRefusals || time.Since(w.firstRefusal) < refusalWindow {
		b.update(w)
		return false
	}
	reason := fmt.Sprintf("the store refused its %d bytes", len(w.rec.Data))
	if b.update(w.withoutResult(reason)) {
		b.guard.emit(b.ctx, time.Time{}, w.id().event(KindResultNotKept, w.attempt, fmt.Errorf("%s: %w", reason, err)))
	}
	return true
}

func (b *backlog) try(ctx context.Context, w closing) error {
	err := w.write(ctx, b.guard)
	if err == nil && b.remove(w) && w.kind != kindReleased {
		b.guard.emit(ctx, time.Time{}, w.id().event(KindRecorded, w.attempt, nil))
	}
	return err
}

// flush writes what is owed for one key. With an error, it returns the write
// that failed.
func (b *backlog) flush(ctx context.Context, i id) (closing, error) {
	for b.size.Load() > 0 {
		w, found := b.find(i)
		if !found {
			break
		}
		if err := b.try(ctx, w); err != nil {
			return w, err
		}
	}
	return closing{}, nil
}

// find prefers an outcome to a release.
func (b *backlog) find(i id) (w closing, found bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, owed := range b.owed[i] {
		if !found || w.kind == kindReleased {
			w, found = owed, true
		}
	}
	return w, found
}

func (b *backlog) drain() {
	for failures := 0; ; {
		batch := b.next()
		if len(batch) == 0 {
			return
		}
		var progress atomic.Bool
		var tries sync.WaitGroup
		for _, w := range batch {
			tries.Go(func() {
				if b.retry(w) {
					progress.Store(true)
				}
			})
		}
		tries.Wait()
		failures++
		if progress.Load() {
			failures = 0
		} else {
			backoff.Sleep(b.ctx, backlogBackoff.Delay(failures))
		}
	}
}

// next returns some writes in the map's random order, so that ones that keep
// failing starve no others. If it returns none, the drain is over.
func (b *backlog) next() (batch []closing) {
	b.mu.Lock()
	defer b.mu.Unlock()
	size := 0
	for _, owners := range b.owed {
		if len(batch) >= backlogBatch || size >= backlogBatchBytes || b.ctx.Err() != nil {
			break
		}
		for _, w := range owners {
			batch, size = append(batch, w), size+len(w.rec.Data)
		}
	}
	b.draining = len(batch) > 0
	return batch
}

// abandon stops the retries for good, and logs and counts what is left.
func (b *backlog) abandon() (unrecorded int) {
	b.mu.Lock()
	b.stop()
	b.mu.Unlock()
	b.drained.Wait()

	b.mu.Lock()
	left := b.owed
	b.owed = map[id]map[uint64]closing{}
	b.size.Store(0)
	b.bytes.Store(0)
	b.mu.Unlock()
	for i, owners := range left {
		for _, w := range owners {
			b.guard.emit(b.ctx, time.Time{}, i.event(KindRecordLost, w.attempt, errAbandoned))
			unrecorded++
		}
	}
	return unrecorded
}
