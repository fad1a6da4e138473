package outbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/internal/eventtable"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/seal"
	"github.com/onceward/onceward/internal/tracing"
)

// An Attempt tells process, and the failure handler, which event they have.
type Attempt struct {
	// ID is the same for every attempt.
	ID string
	// Number starts at 1. After a crash, a number can be skipped or come again.
	Number int
}

type attemptKey struct{}

// A running is the value of attemptKey.
type running struct {
	courier *courier
	claim   *claim
	origin  tracing.Origin
}

// AttemptFrom returns the attempt that ctx belongs to, or the zero Attempt.
func AttemptFrom(ctx context.Context) Attempt {
	if r, ok := ctx.Value(attemptKey{}).(running); ok {
		return Attempt{r.claim.ID, r.claim.Attempts}
	}
	return Attempt{}
}

func (c *courier) isAttemptOf(ctx context.Context, id string) bool {
	r, ok := ctx.Value(attemptKey{}).(running)
	return ok && r.claim.ID == id && r.courier.name == c.name && r.courier.db.Pool() == c.db.Pool()
}

// An unreadableError is for an event that cannot be decrypted or decoded.
type unreadableError struct{ error }

var errExited = errors.New("the attempt ended its goroutine, or returned an error whose methods panic")

// triesToRead gives a replica that has an event's encryption key, or a newer release, time to take it.
const triesToRead = 12

// overdueAfter is how long past its deadline a function may take to return.
const overdueAfter = time.Second

// attempt tries an event, records the outcome, and frees the worker that was taken for it, if one was.
func (c *courier) attempt(cl *claim) {
	freeWorker := sync.OnceFunc(func() {
		if cl.Started == nil {
			<-c.workers
		}
	})
	defer freeWorker()
	if cl.earlier != nil {
		<-cl.earlier
	}
	stored, err := c.load(cl.ctx, cl.Seq, cl.Data)
	if err != nil && cl.ctx.Err() == nil {
		c.postpone(cl, c.backoff.Delay(cl.Attempts), fmt.Errorf("the event could not be read: %w", err))
		c.leases.remove(cl)
		return
	}
	if stored == nil || !c.leases.holds(cl) {
		c.release(cl)
		return
	}

	defer c.leases.remove(cl)
	returned := false
	defer func() {
		if !returned {
			_ = recover() // an error's own methods can panic too
			c.keepFailed(cl, errExited)
		}
	}()
	done := c.deliver(cl, stored)
	returned = true
	if done {
		freeWorker() // finished events are recorded together, while the next ones run
		c.finish(cl)
	}
}

// deliver reports whether the event is done. If not, it has recorded what becomes of it.
func (c *courier) deliver(cl *claim, stored []byte) (done bool) {
	payload, origin, err := c.unpack("data", cl.ID, stored)
	ctx, endSpan := c.startSpan(cl, origin)
	outcome := tracing.Failed // which stands if the goroutine ends
	defer func() { endSpan(outcome) }()
	if err != nil {
		outcome = c.setAside(cl, fmt.Errorf("the event cannot be read: %w", err))
	} else {
		outcome = c.try(ctx, cl, payload)
	}
	return outcome == tracing.Done || outcome == tracing.GivenUp
}

// setAside is for an event that cannot be unpacked.
func (c *courier) setAside(cl *claim, err error) tracing.Outcome {
	if cl.Attempts < triesToRead && (errors.Is(err, seal.ErrNoKey) || errors.Is(err, errNewerFormat)) {
		c.postpone(cl, c.backoff.Delay(cl.Attempts), err)
		return tracing.Later
	}
	c.keepFailed(cl, err)
	return tracing.Failed
}

// try runs process, and records what becomes of an event that it leaves undone.
func (c *courier) try(ctx context.Context, cl *claim, payload []byte) tracing.Outcome {
	began := time.Now()
	err := c.call(ctx, cl, func(ctx context.Context) error { return c.process(ctx, payload) })
	took := time.Since(began)
	if err == nil {
		c.pace.succeeded(took)
		return tracing.Done
	}

	hint := backoff.HintOf(err)
	_, unreadable := errors.AsType[unreadableError](err)
	switch {
	case unreadable:
		c.keepFailed(cl, err)
		return tracing.Failed
	case onceward.IsPermanent(err):
		if hint.Outage {
			c.noteFailure(cl, err, false, true)
		}
		return c.fail(ctx, cl, payload, err)
	case cl.ctx.Err() != nil: // which is not the event's fault
		if c.working.Err() != nil {
			c.cutShort.Store(true)
		}
		c.postpone(cl, 0, context.Cause(cl.ctx))
	case hint.AtOnce:
		c.postpone(cl, 0, err)
	case hint.Quiet:
		c.postpone(cl, max(c.backoff.Delay(cl.Attempts), hint.Wait), err)
	default:
		last := c.maxAttempts > 0 && cl.Attempts >= c.maxAttempts
		c.noteFailure(cl, err, took >= c.timeout || onceward.Classify(cl.ctx, err) == onceward.StateInDoubt, last)
		if last {
			return c.fail(ctx, cl, payload, fmt.Errorf("after %d attempts: %w", cl.Attempts, err))
		}
		c.postpone(cl, max(c.backoff.Delay(cl.Attempts), hint.Wait), err)
	}
	return tracing.Later
}

// call runs process or the failure handler. Nothing can stop one that ignores its
// context, so it is named in the log.
func (c *courier) call(ctx context.Context, cl *claim, fn func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	overdue := time.AfterFunc(max(c.timeout, c.timeout+overdueAfter), func() {
		c.report(slog.LevelWarn, "an attempt ignores its context, and holds up its worker and Close until it returns",
			"id", cl.ID, "attempt", cl.Attempts, "timeout", c.timeout)
	})
	defer overdue.Stop()
	defer func() {
		if p := recover(); p != nil {
			err = onceward.Permanent(fmt.Errorf("panic: %v", p))
			c.report(slog.LevelError, "a function panicked", "id", cl.ID, "error", err, "stack", string(debug.Stack()))
		}
	}()
	return fn(inside.Watched(ctx, c.settings.Store))
}

func (c *courier) noteFailure(cl *claim, err error, timedOut, forGood bool) {
	if c.pace.failed(cl.queue, timedOut, forGood) {
		c.report(slog.LevelWarn, "attempts keep failing, so they slow to a trickle", "id", cl.ID, "error", err)
	}
}

// fail gives an event to the failure handler, or else keeps it as failed.
func (c *courier) fail(ctx context.Context, cl *claim, payload []byte, cause error) tracing.Outcome {
	if c.giveUp == nil {
		c.keepFailed(cl, cause)
		return tracing.Failed
	}
	err := context.Cause(cl.ctx) // with its lease gone, the event is no longer this replica's to give up
	if err == nil {
		err = c.call(ctx, cl, func(ctx context.Context) error { return c.giveUp(ctx, payload, cause) })
	}
	switch {
	case err == nil:
		return tracing.GivenUp
	case cl.ctx.Err() != nil:
		c.postpone(cl, 0, cause)
		return tracing.Later
	default:
		c.keepFailed(cl, fmt.Errorf("%w; the failure handler: %w", cause, err))
		return tracing.Failed
	}
}

// maxReason bounds the text that is kept of an error.
const maxReason = 1024

func (c *courier) reason(cl *claim, cause error) []byte {
	text := cause.Error()
	return c.pack("reason", cl.ID, []byte(strings.ToValidUTF8(text[:min(len(text), maxReason)], "")), tracing.Origin{})
}

func (c *courier) postpone(cl *claim, wait time.Duration, cause error) {
	reason := c.reason(cl, cause)
	c.record(cl, func(ctx context.Context) error { return c.table.Postpone(ctx, cl.Claim, wait, reason) })
	c.pace.expect(eventtable.Retrying, wait)
}

func (c *courier) keepFailed(cl *claim, cause error) {
	reason := c.reason(cl, cause)
	c.record(cl, func(ctx context.Context) error { return c.table.Fail(ctx, cl.Claim, reason) })
	c.report(slog.LevelError, "an event failed, and is kept", "id", cl.ID, "error", cause.Error())
}

// finishTick is how often finished events are recorded, unless others wait for them.
const finishTick = 10 * time.Millisecond

func (c *courier) finish(cl *claim) {
	if !cl.Ordered {
		c.sleep(time.Until(time.Now().Truncate(finishTick).Add(finishTick)), nil)
	}
	alone := false
	c.record(cl, func(ctx context.Context) error {
		if alone {
			return c.table.Finish(ctx, []eventtable.Claim{cl.Claim})
		}
		err := c.finishes.Do(ctx, cl.Claim)
		// On MySQL, an open transaction that has posted an event's id again keeps its row from going.
		alone = errors.Is(err, database.ErrLocked)
		return err
	})
	if cl.Ordered {
		signal(c.unsorted)
	}
}

// record writes an outcome, and keeps trying until attempts are cancelled. The write does
// nothing if the event has passed to another attempt.
func (c *courier) record(cl *claim, write func(context.Context) error) {
	for failures := 1; ; failures++ {
		err := c.do(c.lasting, write)
		if err == nil {
			return
		}
		if !backoff.Sleep(c.working, troublePause.Delay(failures)) {
			c.cutShort.Store(true)
			c.report(slog.LevelWarn, "an outcome could not be recorded, so its event will run again", "id", cl.ID, "error", err)
			return
		}
	}
}
