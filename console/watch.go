package console

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	leastRest = 200 * time.Millisecond
	mostRest  = time.Minute
	// restFactor keeps a slow count from taking over a fifth of the time.
	restFactor = 4
)

// A reading is the last value that a watch got, and what it knows of it.
type reading[T any] struct {
	value T
	began time.Time // of the read that gave the value; zero if none has
	// failed says that the latest read to end, at ended, gave no value.
	failed bool
	ended  time.Time
	// waiting is how long the read that is under way has taken.
	waiting time.Duration
}

// A watch reads a value for all who ask, one read at a time, so that a store which hangs holds one goroutine.
type watch[T any] struct {
	life *life
	read func(context.Context) (T, error)
	// steady, unless it is zero, is the rest after a read that works, however long that took.
	steady time.Duration
	// report is told of an error that follows a success.
	report func(error)

	mu       sync.Mutex // owns the rest
	last     reading[T]
	took     time.Duration // by the last read that worked
	rest     time.Duration
	started  time.Time
	underWay chan struct{} // closed when the read ends; nil if there is none
}

// refresh starts a read, unless one is under way, or the last is still resting and began after since.
func (w *watch[T]) refresh(since time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	resting := time.Since(w.last.ended) < w.rest && w.started.After(since)
	if w.underWay != nil || resting || !w.life.enter() {
		return
	}
	w.started, w.underWay = time.Now(), make(chan struct{})
	go func() {
		defer w.life.busy.Done()
		value, err := w.readSafely()
		if w.record(value, err) && w.life.ctx.Err() == nil {
			w.report(err)
		}
	}()
}

// readSafely keeps a store's panic from ending the process.
func (w *watch[T]) readSafely() (value T, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return w.read(w.life.ctx)
}

// record rests by the quicker of the last two reads: one that met a stall says nothing of what the next will cost.
func (w *watch[T]) record(value T, err error) (firstFailure bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	firstFailure = err != nil && !w.last.failed
	w.last.failed, w.last.ended, w.rest = err != nil, time.Now(), leastRest
	if err == nil {
		took := time.Since(w.started)
		w.last.value, w.last.began = value, w.started
		w.rest = w.steady
		if w.steady == 0 {
			w.rest, w.took = min(max(restFactor*min(took, w.took), leastRest), mostRest), took
		}
	}
	close(w.underWay)
	w.underWay = nil
	return firstFailure
}

// await returns the last reading, once the read under way has ended or ctx has.
func (w *watch[T]) await(ctx context.Context) reading[T] {
	w.mu.Lock()
	underWay := w.underWay
	w.mu.Unlock()
	if underWay != nil {
		select {
		case <-underWay:
		case <-ctx.Done():
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	r := w.last
	if w.underWay != nil {
		r.waiting = time.Since(w.started)
	}
	return r
}
