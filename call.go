package onceward

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/unanswered"
	"github.com/onceward/onceward/internal/wire"
)

// A Call is one use of a key: a replay, or a claim whose work is under way.
//
// Complete, Fail, Release and Doubt end a claim. The first of them counts and
// the rest do nothing, so a deferred Doubt covers a panic. If the store is down,
// recording goes on in the background; only a commit under [InTx] can fail.
type Call struct {
	id
	guard    *Guard
	settings settings
	flags    flags
	start    time.Time
	outer    *Call // the call whose work made this one

	leaveHooks []func(Event) // see Around

	// Set for a replay.
	replayed bool
	resolved bool // the outcome is a verdict
	result   []byte
	err      error

	// Set for a claim.
	owner        uint64 // tells this claim's records from any other's, whatever their version
	attempt      int
	origin       time.Time    // when the key was first claimed, on this process's clock
	earlierDoubt string       // the reason for the doubt that was taken over, until it is cleared
	doubtExpires time.Time    // when that doubt was to be forgotten, or zero for never
	cleared      bool         // a verdict says that an earlier attempt did not happen
	memo         []byte       // as it is stored: that of the doubt, until that is cleared
	unguarded    error        // the store's fault, if the work runs under FailOpen
	tx           Tx           // under InTx
	unread       bool         // whether the claim under way comes before any read of the key
	verdictInTx  *audit.Entry // of a reconcile function; it is written once tx has committed
	work         workContext
	cancellation lazyCancel
	endTxLimit   func() // see limitTx
	ended        atomic.Bool
	nestedDone   atomic.Pointer[id] // under InTx, the latest call that its work has finished
	unanswered   atomic.Bool        // see package unanswered
	handover     handover
	notKept      error // why the result cannot be replayed
	unrecorded   bool  // whether it ended with no outcome, or the store failed to take that

	// The renewing goroutine owns these until stopRenewing returns.
	version uint64    // of the last write that is known to have landed
	renewed time.Time // when that write was sent

	renewal renewal
}

// workContext is the context of a call's work.
type workContext struct {
	context.Context
	call *Call
}

type callKey struct{}

func (w *workContext) Value(key any) any {
	switch key.(type) {
	case callKey:
		return w.call
	case unanswered.Key:
		return &w.call.unanswered
	default:
		return w.Context.Value(key)
	}
}

// CallFrom returns the call whose work ctx belongs to, or nil. Work uses it to
// get its [Call.ProviderKey]; ending the call is for its adapter alone.
func CallFrom(ctx context.Context) *Call {
	c, _ := ctx.Value(callKey{}).(*Call)
	return c
}

// Name returns the name of the operation.
func (c *Call) Name() string { return c.name }

// Key returns the call's key as it is stored, which can hold any bytes. To pass a
// key on, use [Call.ProviderKey].
func (c *Call) Key() string { return c.key }

// ProviderKey returns an idempotency key for a request that the work makes. It has
// the form of a UUID, which fits any provider's header. It is the same for every
// attempt of this call, in every process and release, and differs between names,
// keys and HTTP scopes. Work that makes several requests tells them apart by parts.
func (c *Call) ProviderKey(parts ...string) string {
	b := wire.AppendString(wire.AppendString([]byte("onceward provider key 1"), c.name), cmp.Or(c.settings.stableKey, c.key))
	for _, part := range parts {
		b = wire.AppendString(b, part)
	}
	sum := sha256.Sum256(b)
	sum[6], sum[8] = sum[6]&0x0f|0x40, sum[8]&0x3f|0x80 // some providers take only version 4
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

// Attempt returns 1 for a first run, and one more for each takeover from doubt.
func (c *Call) Attempt() int { return c.attempt }

// Replayed reports whether the key was already done, so that nothing is to run.
func (c *Call) Replayed() bool { return c.replayed }

// Result returns the outcome of a replayed call: the stored bytes, a
// [*PermanentError], or a [*RefusedError] for [ErrResultNotKept] or [ErrDamaged].
func (c *Call) Result() ([]byte, error) { return c.result, c.err }

// Context returns the context for a claim's work. It is cancelled when the call
// ends, and with the cause [ErrLeaseLost] when the claim cannot be kept. A
// replayed call has no work, and its context has ended already.
func (c *Call) Context() context.Context {
	if c.work.Context == nil {
		return endedContext
	}
	return &c.work
}

var endedContext = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// Complete ends the call with a result. One that is larger than [MaxResult] is
// not kept: the key is done, and replays get [ErrResultNotKept]. The error is
// [ErrCommit], and always nil outside a transaction.
func (c *Call) Complete(result []byte) error { return c.complete(result, checkSize(result)) }

// Fail ends the call as [Classify] says, and returns the error to give to the
// caller: the stored [*PermanentError], one that matches [ErrInDoubt], or err.
func (c *Call) Fail(err error) error {
	if err == nil {
		err = InDoubt(errors.New("onceward: Fail was given a nil error"))
	}
	switch state := Classify(c.Context(), err); {
	case state == StateDone:
		failure := freeze(err)
		if err := c.end(envelope{kind: kindFailure, failure: failure}, KindRan, failure); err != nil {
			return err
		}
		return new(*failure)
	case state == StateInDoubt && c.tx == nil:
		if cause := context.Cause(c.Context()); errors.Is(cause, ErrLeaseLost) && !errors.Is(err, cause) {
			err = fmt.Errorf("%w: %w", cause, err)
		}
		_ = c.end(envelope{kind: kindDoubt, reason: c.doubtReason(err)}, KindInDoubt, err)
		return InDoubt(fmt.Errorf("%v: %q key %q: %w", ErrInDoubt, c.name, c.key, err)) //nolint:errorlint // InDoubt adds the match
	default:
		_ = c.end(c.undo(), KindReleased, err)
		return err
	}
}

// Release ends a call whose work had no effect, so the key can run again. If the
// call took over a key in doubt, the key returns to doubt.
func (c *Call) Release() { _ = c.end(c.undo(), KindReleased, nil) }

// Doubt ends a call whose effect is unknown. The reason is stored for operators.
// In a transaction, the effect is known: it is rolled back.
func (c *Call) Doubt(reason string) {
	if !c.ended.Load() {
		_ = c.end(envelope{kind: kindDoubt, reason: clip(reason, maxText)}, KindInDoubt, errors.New(reason))
	}
}

// doubtReason leaves out the error's own text, which may hold secrets: a record
// in doubt is kept for ever, and shown to operators.
func (c *Call) doubtReason(err error) string {
	switch cause := context.Cause(c.Context()); {
	case errors.Is(cause, ErrLeaseLost):
		return "the work failed after its lease was lost"
	case cause != nil:
		return "the work failed after its context ended"
	case errors.Is(err, ErrInDoubt):
		return "the work could not tell its outcome"
	}
	if certainty, _ := judge(err); certainty == maybeEffect {
		return "the work timed out or was cancelled"
	}
	return "the work sent a request, and no whole answer came"
}

// complete ends the call with a result, or if flaw is set, without one.
func (c *Call) complete(result []byte, flaw error) error {
	if flaw == nil || c.ended.Load() {
		return c.end(envelope{kind: kindResult, result: result}, KindRan, nil)
	}
	c.notKept = flaw
	c.guard.emit(c.Context(), c.start, c.event(KindResultNotKept, c.attempt, flaw))
	return c.end(envelope{kind: kindNotKept, reason: clip(flaw.Error(), maxText)}, KindRan, nil)
}

func checkSize(result []byte) error {
	if len(result) > MaxResult {
		return fmt.Errorf("the result has %d bytes, over the limit of %d", len(result), MaxResult)
	}
	return nil
}

// undo returns the end that leaves the key as this call found it.
func (c *Call) undo() envelope {
	if c.earlierDoubt != "" {
		return envelope{kind: kindDoubt, reason: c.earlierDoubt, expires: c.doubtExpires}
	}
	if c.handover.awaitsFlow() {
		return envelope{kind: kindSuspended, flow: c.handover.flow}
	}
	if c.cleared {
		return envelope{kind: kindReleased, flags: flagResolved}
	}
	return envelope{kind: kindReleased}
}

func (c *Call) replay(done *envelope, age time.Duration) {
	c.replayed, c.resolved = true, done.flags&flagResolved != 0
	c.ended.Store(true)
	c.result, c.err = c.guard.outcome(c.id, done, age)
}

// run gives a claimed call its context, and starts to renew its lease.
func (c *Call) run(ctx context.Context) {
	if c.settings.detach {
		ctx = context.WithoutCancel(ctx)
	}
	c.cancellation.parent = ctx
	c.work = workContext{inside.Watched(&c.cancellation, c.guard.store.store), c}
	if c.tx != nil {
		c.limitTx()
	} else if c.unguarded == nil {
		c.startRenewing()
	}
}

// cancel ends the work's context.
func (c *Call) cancel(cause error) {
	if c.endTxLimit != nil {
		c.endTxLimit()
	}
	c.cancellation.cancel(cause)
}

// end fails only where it commits a transaction.
func (c *Call) end(env envelope, how Kind, err error) error {
	if c.ended.Swap(true) {
		return nil
	}
	g := c.guard
	defer g.leave(c.owner)
	defer c.cancel(nil)
	ctx := context.WithoutCancel(c.Context())
	if c.unguarded != nil {
		c.emitLast(ctx, c.event(KindUnguarded, c.attempt, c.unguarded))
		return nil
	}
	if c.settings.resumable && c.suspends(&env) {
		env = envelope{kind: kindSuspended, flow: c.handover.flow}
		if how != KindRefused {
			how = KindReleased
		}
	}
	c.unrecorded = !env.done()
	if env.done() {
		c.tellOuterTxs()
	}
	if c.tx != nil {
		return c.endTx(ctx, env, how, err)
	}
	c.stopRenewing()
	last := c.closing(env)
	if err := last.write(ctx, g); err != nil {
		c.unrecorded = true
		g.emit(ctx, c.start, c.event(KindRecordDelayed, c.attempt, err))
		g.late.add(ctx, last)
	}
	c.emitLast(ctx, c.event(how, c.attempt, err))
	return nil
}
