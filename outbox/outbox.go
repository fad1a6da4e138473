// Package outbox gets events done, from a table in your own SQL database. An event
// exists if and only if the transaction that posts it commits. It is then tried, by
// any replica that has the outbox open, until it is done or kept as failed.
//
// Delivery is at least once. Each event has a stable id, for its target to
// deduplicate on. Events are in no promised order, unless posted with [InOrder].
package outbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/internal/batch"
	"github.com/onceward/onceward/internal/eventcodec"
	"github.com/onceward/onceward/internal/eventtable"
	"github.com/onceward/onceward/internal/inside"
	operator "github.com/onceward/onceward/internal/operator/queue"
)

var (
	// ErrNoSQL means that the Guard's store is not a SQL database.
	ErrNoSQL = errors.New("outbox: the Guard's store has no SQL: an outbox needs SQLite, PostgreSQL or MySQL")
	// ErrTooLarge means that an event is over [MaxEvent].
	ErrTooLarge = errors.New("outbox: the event is too large")
	// ErrLossy means that an event would not decode to what was posted. See [AllowLossy].
	ErrLossy = errors.New("outbox: the event does not survive its encoding")
	// ErrClosed means that [Outbox.Close] or [Outbox.Shutdown] has been called.
	ErrClosed = errors.New("outbox: closed")
	// ErrNotFailed means that no failed event has the given id.
	ErrNotFailed = errors.New("outbox: no such failed event")
)

// An Outbox gets events of type E done. It is safe for concurrent use.
type Outbox[E any] struct {
	lender
	*storage
	*config
	events   eventcodec.Codec[E]
	posts    *batch.Batcher[eventtable.Event]
	courier  *courier
	idPrefix string // random, so that no two processes make the same id
	lastID   atomic.Uint64
	closed   atomic.Bool
}

// Open opens the outbox of this name in the Guard's SQL store, whose tables it creates
// if need be, and starts on the pending events. It takes the Guard's lease, logger and
// encryption. The context covers only this call, and gives attempts their values.
//
// process is called concurrently, with no transaction open. An error from it means
// "later", and one marked [onceward.Permanent] means "never". It can be nil under [Paused].
func Open[E any](ctx context.Context, g *onceward.Guard, name string, process func(context.Context, E) error, opts ...Option) (*Outbox[E], error) {
	o := &Outbox[E]{config: newConfig(opts), idPrefix: rand.Text()[:20] + "-"}
	o.lender = operator.Lend(operated[E]{o})
	o.events = eventcodec.New[E](o.codec)
	handlers, err := o.handlers(process)
	if err == nil {
		err = o.check()
	}
	if err == nil && strings.HasPrefix(name, inside.FlowPrefix) && !o.forFlows {
		err = fmt.Errorf("%w: names that start with %q are those of package flow", onceward.ErrInvalidKey, inside.FlowPrefix)
	}
	if err == nil {
		o.storage, err = openStorage(ctx, g, name)
	}
	if err != nil {
		return nil, fmt.Errorf("outbox: open %q: %w", name, err)
	}
	o.posts = batch.New(batch.Limits{Size: 128, Concurrent: 2}, o.insertTogether)
	o.courier = newCourier(ctx, o.storage, o.config, handlers)
	if !o.paused {
		o.courier.start()
	}
	return o, nil
}

// handlers gives each call of the user's functions an event of its own.
func (o *Outbox[E]) handlers(process func(context.Context, E) error) (h handlers, err error) {
	onFailure, fits := o.onFailure.(func(context.Context, E, error) error)
	switch {
	case process == nil && !o.paused:
		return h, errors.New("the function is nil")
	case !fits && o.onFailure != nil:
		return h, fmt.Errorf("the failure handler is a %T, and must be a %T", o.onFailure, onFailure)
	}
	h.process = func(ctx context.Context, payload []byte) error {
		event, err := o.events.Decode(payload)
		if err != nil {
			return unreadableError{err}
		}
		return process(ctx, event)
	}
	if onFailure != nil {
		h.giveUp = func(ctx context.Context, payload []byte, cause error) error {
			event, err := o.events.Decode(payload)
			if err != nil {
				return err
			}
			return onFailure(ctx, event, cause)
		}
	}
	return h, nil
}

// Close cancels the attempts under way, and waits for them. Their events stay pending,
// and other replicas can take them at once. It must not be called from an attempt.
func (o *Outbox[E]) Close() error {
	o.courier.cancel(ErrClosed)
	return o.Shutdown(context.Background())
}

// Shutdown is [Outbox.Close], but first lets the attempts under way finish. They can still
// post. If ctx ends before they do, it cancels them, and returns the context's error.
func (o *Outbox[E]) Shutdown(ctx context.Context) error {
	keep := context.AfterFunc(ctx, func() { o.courier.cancel(ErrClosed) })
	cutShort := o.courier.stop()
	keep()
	o.closed.Store(true)
	o.posts.Close()
	if cutShort && ctx.Err() != nil {
		return fmt.Errorf("outbox: attempts of %q were cut short, and will be made again: %w", o.name, ctx.Err())
	}
	return nil
}

// Drain waits until no event is pending, on any replica. Failed events do not count, and nor
// do those that wait behind one. Under [Paused], only other replicas bring that about.
func (o *Outbox[E]) Drain(ctx context.Context) error {
	pause := backoff.Policy{First: 2 * time.Millisecond, Cap: 100 * time.Millisecond}
	for looks := 1; !o.closed.Load(); looks++ {
		outlook, err := o.peek(ctx)
		if err == nil && !outlook.Unsorted && !outlook.Next[eventtable.Ready].Valid && !outlook.Next[eventtable.Retrying].Valid {
			return nil
		}
		if !backoff.Sleep(ctx, pause.Delay(looks)) {
			return errors.Join(ctx.Err(), err)
		}
	}
	return ErrClosed
}
