// Package consumer handles each message once, however often a broker delivers
// it. An id counts as seen only when its handler has succeeded, so a failure or a
// crash loses nothing.
//
// The modules oncenats, onceamqp and oncekafka connect a [Consumer] to a broker.
// A [Repository] offers the same ids one operation at a time.
package consumer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/inside"
)

// A Consumer handles messages of type M. It is safe for concurrent use, and
// those with one name, on one store, share their ids.
type Consumer[M any] struct {
	*config
	id         func(M) string
	content    func(M) []byte // nil without Fingerprint
	handle     func(context.Context, M) error
	deadLetter func(context.Context, M, error) error
	duplicates atomic.Int64
}

// New returns a Consumer that gives each message to handle, unless its id is done.
//
// An error from handle means "later", and one marked [onceward.Permanent] means
// "never". Neither uses up the id, so a dead letter that is sent back runs.
func New[M any](g *onceward.Guard, name string, id func(M) string, handle func(context.Context, M) error, opts ...Option) (*Consumer[M], error) {
	if id == nil || handle == nil {
		return nil, errors.New("consumer: the id function or the handler is nil")
	}
	config, err := newConfig(g, name, defaultTTL, opts)
	if err != nil {
		return nil, err
	}
	deadLetter, fits := config.deadLetter.(func(context.Context, M, error) error)
	if !fits && config.deadLetter != nil {
		return nil, fmt.Errorf("consumer: the dead-letter function is a %T, and must be a %T", config.deadLetter, deadLetter)
	}
	content, fits := config.content.(func(M) []byte)
	if !fits && config.content != nil {
		return nil, fmt.Errorf("consumer: the fingerprint function is a %T, and must be a %T", config.content, content)
	}
	return &Consumer[M]{config: config, id: id, content: content, handle: handle, deadLetter: deadLetter}, nil
}

// Handle handles one delivery. Nil means that it is safe to acknowledge: the id is
// done, or the message has gone to [DeadLetter].
//
// With an error, it must not be acknowledged. If [onceward.IsPermanent] says so, it
// belongs with the dead letters, and otherwise it should come back. That is so for
// [onceward.ErrInProgress] too: the copy that is running may yet fail.
func (c *Consumer[M]) Handle(ctx context.Context, msg M) error {
	return c.bury(ctx, msg, c.once(ctx, c.id(msg), msg))
}

// Duplicates counts the deliveries to this Consumer whose id was already done.
func (c *Consumer[M]) Duplicates() int64 { return c.duplicates.Load() }

// Logger returns the Guard's logger with the Consumer's name, for adapters to share.
func (c *Consumer[M]) Logger() *slog.Logger { return c.guard.Logger().With("name", c.name) }

type duplicateKey struct{}

// IsDuplicate reports whether the handler with this context has a message whose
// id is already done. See [SkipDuplicates].
func IsDuplicate(ctx context.Context) bool {
	duplicate, _ := ctx.Value(duplicateKey{}).(bool)
	return duplicate
}

func (c *Consumer[M]) once(ctx context.Context, id string, msg M) error {
	if err := c.checkID(id); err != nil {
		return onceward.Permanent(err)
	}
	fingerprint := c.fingerprint(msg)
	if IsDuplicate(ctx) { // that mark is an outer consumer's
		ctx = context.WithValue(ctx, duplicateKey{}, false)
	}
	// Without Eager, only an id that is surely new runs with no claim. Any other state, and a store
	// that fails, go through the Guard below.
	if !c.eager {
		if e, err := c.guard.Get(ctx, c.name, id); err == nil && e.State == onceward.StateAbsent {
			return c.runThenRecord(ctx, id, fingerprint, msg)
		}
	}
	call, err := c.begin(ctx, id, fingerprint)
	switch {
	case err != nil:
		return err
	case call.Replayed():
		return c.duplicate(ctx, call, msg)
	}
	defer call.Doubt("the handler panicked")
	err = c.handle(call.Context(), msg)
	if errors.Is(err, onceward.ErrInDoubt) {
		inside.Calls.InsistOnDoubt(call)
	}
	return c.end(call, c.judge(call.Context(), err))
}

// An outcome is what a handler returned, and the state that it leaves the id in.
type outcome struct {
	state onceward.State
	err   error
}

func (c *Consumer[M]) judge(ctx context.Context, err error) outcome {
	state := onceward.Classify(ctx, err)
	_, refused := errors.AsType[*onceward.RefusedError](err) // a nested call that is yet to run
	switch {
	case errors.Is(err, inside.ErrPending) && !onceward.IsPermanent(err): // the next delivery resumes the flow
		return outcome{onceward.StateAbsent, err}
	case err == nil || state == onceward.StateInDoubt:
		return outcome{state, err}
	case c.removeOnFailure || refused:
		return outcome{onceward.StateAbsent, err}
	default:
		return outcome{onceward.StateDone, onceward.Permanent(err)}
	}
}

func (c *Consumer[M]) end(call *onceward.Call, o outcome) error {
	switch {
	case o.err == nil:
		return call.Complete(nil)
	case o.state == onceward.StateAbsent:
		call.Release()
		return o.err
	case o.state == onceward.StateInDoubt && onceward.IsPermanent(o.err):
		// The id is in doubt, and the handler has still given up on the message.
		return onceward.Permanent(call.Fail(o.err))
	default:
		return call.Fail(o.err)
	}
}

func (c *Consumer[M]) runThenRecord(ctx context.Context, id string, fingerprint []byte, msg M) error {
	o := c.judge(ctx, c.handle(ctx, msg))
	if o.state != onceward.StateDone {
		return o.err
	}
	switch call, err := c.begin(context.WithoutCancel(ctx), id, fingerprint); {
	case errors.Is(err, onceward.ErrInProgress): // a copy ran beside this one
	case err != nil:
		// The message is still acknowledged. Returning the error would have it delivered again, and with
		// no record it would surely run twice.
		c.Logger().WarnContext(ctx, "consumer: a handled id was not recorded, so a copy would run", "key", id, "error", err)
	case !call.Replayed():
		return c.end(call, o)
	}
	return o.err
}

func (c *Consumer[M]) duplicate(ctx context.Context, call *onceward.Call, msg M) error {
	// A kept failure is not acknowledged as done: it may never have reached the dead letters.
	if _, err := call.Result(); onceward.IsPermanent(err) {
		return err
	}
	c.duplicates.Add(1)
	if c.skipDuplicates {
		return nil
	}
	return c.handle(context.WithValue(ctx, duplicateKey{}, true), msg)
}

// bury passes a message that failed for good to the dead-letter function.
func (c *Consumer[M]) bury(ctx context.Context, msg M, cause error) error {
	if c.deadLetter == nil || !onceward.IsPermanent(cause) {
		return cause
	}
	if err := c.deadLetter(ctx, msg, cause); err != nil {
		return fmt.Errorf("%w; and it could not be dead-lettered: %w", cause, err)
	}
	c.Logger().WarnContext(ctx, "consumer: a message was dead-lettered", "error", cause)
	return nil
}
