// Package batch lets concurrent callers share a round trip or a commit. It has
// no timer: a batch is whatever queued up while the previous one ran.
package batch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

var (
	// ErrNotSent marks an operation that was never run, and never will be.
	ErrNotSent = errors.New("not sent")
	// ErrClosed means that the Batcher was closed. It comes with ErrNotSent.
	ErrClosed = errors.New("closed")
)

// A Func runs ops and sets errs[i] for each that fails. Its context ends once
// no caller is waiting for any of them.
type Func[T any] func(ctx context.Context, ops []T, errs []error)

// Limits bound a Batcher. A value below 1 counts as 1.
type Limits struct {
	// Size is the most operations in one batch.
	Size int
	// Concurrent is the most batches that run at once.
	Concurrent int
}

// A Batcher groups operations, in their order of arrival.
type Batcher[T any] struct {
	run    Func[T]
	limits Limits
	wg     sync.WaitGroup // counts running
	spare  sync.Pool      // of waiters whose result has been taken

	mu      sync.Mutex
	running int          // under mu
	queue   []*waiter[T] // under mu; empty while another batch could start
	closed  bool         // under mu
}

type waiter[T any] struct {
	op     T
	result chan error
	flight *flight // under Batcher.mu; nil while queued
}

// A flight is a shared batch that has begun.
type flight struct {
	waiting int // under Batcher.mu
	cancel  context.CancelFunc
	callers sync.WaitGroup // those that have yet to return from Do
}

// New returns a Batcher that hands its batches to run.
func New[T any](limits Limits, run Func[T]) *Batcher[T] {
	return &Batcher[T]{run: run, limits: Limits{max(limits.Size, 1), max(limits.Concurrent, 1)}}
}

// Do runs op and returns its error. If there is room for another batch, op runs
// at once and alone, on this goroutine and with ctx. Otherwise it queues.
//
// A queued caller returns as soon as ctx ends. Unless the error then matches
// [ErrNotSent], op may still be running: after an error, leave its memory alone.
func (b *Batcher[T]) Do(ctx context.Context, op T) error {
	if err := ctx.Err(); err != nil {
		return notSent(err)
	}
	b.mu.Lock()
	if b.closed {
		b.mu.Unlock()
		return notSent(ErrClosed)
	}
	if b.running < b.limits.Concurrent {
		b.running++
		b.wg.Add(1)
		b.mu.Unlock()
		return b.runAlone(ctx, op)
	}
	w, _ := b.spare.Get().(*waiter[T])
	if w == nil {
		w = &waiter[T]{result: make(chan error, 1)}
	}
	w.op = op
	b.queue = append(b.queue, w)
	b.mu.Unlock()

	select {
	case err := <-w.result:
		w.flight.callers.Done()
		*w = waiter[T]{result: w.result}
		b.spare.Put(w)
		return err
	case <-ctx.Done():
		return b.leave(w, ctx.Err())
	}
}

// Close refuses new operations, and waits for those already accepted.
func (b *Batcher[T]) Close() {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	b.wg.Wait()
}

func (b *Batcher[T]) runAlone(ctx context.Context, op T) error {
	defer func() {
		// The caller has its answer, so another goroutine serves the queue.
		if shared, ws := b.next(); ws != nil {
			go b.drain(shared, ws)
		}
	}()
	errs := make([]error, 1)
	b.run(ctx, []T{op}, errs)
	return errs[0]
}

func (b *Batcher[T]) drain(ctx context.Context, ws []*waiter[T]) {
	for ws != nil {
		f := ws[0].flight
		b.runShared(ctx, ws)
		f.cancel()
		// Callers that come straight back then join the next batch, not the one after.
		f.callers.Wait()
		ctx, ws = b.next()
	}
}

func (b *Batcher[T]) runShared(ctx context.Context, ws []*waiter[T]) {
	ops, errs := make([]T, len(ws)), make([]error, len(ws))
	for i, w := range ws {
		ops[i] = w.op
	}
	b.run(ctx, ops, errs)
	for i, w := range ws {
		w.result <- errs[i]
	}
}

// next takes a batch off the queue or, if that is empty, gives up the right to
// run one and returns nil.
func (b *Batcher[T]) next() (context.Context, []*waiter[T]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	n := min(len(b.queue), b.limits.Size)
	if n == 0 {
		b.running--
		b.wg.Done()
		return nil, nil
	}
	ws := slices.Clone(b.queue[:n])
	b.queue = slices.Delete(b.queue, 0, n)
	ctx, cancel := context.WithCancel(context.Background())
	f := &flight{waiting: n, cancel: cancel}
	f.callers.Add(n)
	for _, w := range ws {
		w.flight = f
	}
	return ctx, ws
}

func (b *Batcher[T]) leave(w *waiter[T], cause error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if w.flight == nil {
		b.queue = slices.DeleteFunc(b.queue, func(q *waiter[T]) bool { return q == w })
		return notSent(cause)
	}
	defer w.flight.callers.Done()
	select {
	case err := <-w.result:
		return err
	default:
	}
	w.flight.waiting--
	if w.flight.waiting == 0 {
		w.flight.cancel()
	}
	return cause
}

func notSent(cause error) error { return fmt.Errorf("%w: %w", ErrNotSent, cause) }
