// Package flow runs operations of several steps, such as a checkout. A flow is an ordinary
// function that makes each of its effects in a [Step], and a run is one use of it, with a key and
// an input.
//
// Once a run's input is stored, some replica finishes it or undoes it, whether or not its caller
// comes back. After a failure or a crash the function starts again from the top, and the steps
// that have finished are replayed. Where nobody knows whether a step happened, the run is parked,
// and nothing happens twice.
package flow

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/value"
	"github.com/onceward/onceward/outbox"
)

var (
	// ErrPending means that a run is stored and has not ended. It goes on without its caller.
	// The error also matches [onceward.ErrInDoubt] if the run is parked at a step in doubt.
	ErrPending = inside.ErrPending
	// ErrAborted is found in the permanent error of a run that an operator aborted or discarded.
	ErrAborted = errors.New("flow: aborted by an operator")
	// ErrNotFound means that no run has the key, or that its TTL has passed.
	ErrNotFound = errors.New("flow: no such flow")
	// ErrClosed means that [Flow.Close] or [Flow.Shutdown] has been called.
	ErrClosed = errors.New("flow: closed")
)

// Limits.
const (
	maxName  = 200  // bytes, of a flow's name or a step's
	maxKey   = 960  // bytes, which leaves room for the rest of a step's key
	maxSteps = 1000 // of one flow
	// maxValue is the largest input or result, in bytes of JSON. It leaves room in a record for the rest of a header.
	maxValue = 8 << 20
)

// A Flow runs one function, once for each key. It is safe for concurrent use.
type Flow[In, Out any] struct {
	*engine
	inputs *value.Canon
}

// An engine is the part of a Flow that does not depend on its types.
type engine struct {
	*config
	records
	box      *outbox.Outbox[[]byte]
	queue    inside.Queue
	function func(ctx context.Context, input []byte) (result []byte, err error)
	waiters  waiters
	opened   chan struct{} // closed once box and queue are set
	closing  chan struct{} // closed once no new step may start
	closed   chan struct{} // closed once the attempts have ended
	stop     sync.Once
	stopped  sync.Once
}

// Open opens the flow of this name in the Guard's SQL store, and resumes its unfinished runs. It
// takes the Guard's lease, logger and encryption, and none of its defaults for calls. The context
// covers only this call, and gives fn's context its values.
//
// fn must have no effect outside its steps. A plain error from it means "later", and one
// marked [onceward.Permanent] aborts the run. Inputs and results are stored as JSON.
// fn can be nil under [Paused].
func Open[In, Out any](ctx context.Context, g *onceward.Guard, name string, fn func(context.Context, In) (Out, error), opts ...Option) (*Flow[In, Out], error) {
	e := &engine{
		config: newConfig(opts), records: newRecords(g, name), function: overJSON(fn),
		opened: make(chan struct{}), closing: make(chan struct{}), closed: make(chan struct{}),
	}
	inputs, err := canonOf[In]()
	switch {
	case name == "" || len(name) > maxName:
		err = fmt.Errorf("%w: the name has %d bytes, and needs 1 to %d", onceward.ErrInvalidKey, len(name), maxName)
	case fn == nil && !e.paused:
		err = errors.New("the function is nil")
	default:
		err = errors.Join(e.check(), value.CheckJSON(reflect.TypeFor[In]()), value.CheckJSON(reflect.TypeFor[Out]()), err)
	}
	if err == nil {
		e.box, err = outbox.Open(ctx, g, inside.FlowPrefix+name, e.process, e.outboxOptions()...)
	}
	if err != nil {
		return nil, fmt.Errorf("flow: open %q: %w", name, err)
	}
	e.queue = inside.QueueOf(e.box)
	close(e.opened)
	return &Flow[In, Out]{e, inputs}, nil
}

// closeGrace is long enough for most steps, and short enough for most supervisors.
const closeGrace = 5 * time.Second

// Close is [Flow.Shutdown] with a limit of five seconds. It always returns nil.
func (f *Flow[In, Out]) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	_ = f.Shutdown(ctx) // the Guard logs each step that was cut short
	return nil
}

// Shutdown starts no new step, and waits for those under way. Their runs stay pending, and
// other replicas can take them at once. If ctx ends first, it cancels those steps, which can
// leave them in doubt, and returns the context's error. It must not be called from a flow.
func (f *Flow[In, Out]) Shutdown(ctx context.Context) error {
	f.stop.Do(func() { close(f.closing) })
	defer f.stopped.Do(func() { close(f.closed) })
	return f.box.Shutdown(ctx)
}

// Drain waits until every run of this flow has ended, on any replica. A parked one keeps it waiting.
func (f *Flow[In, Out]) Drain(ctx context.Context) error {
	err := f.box.Drain(ctx)
	if errors.Is(err, outbox.ErrClosed) {
		return ErrClosed
	}
	return err
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
