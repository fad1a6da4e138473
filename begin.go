package onceward

import (
	"context"
	"fmt"
	"time"

	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/internal/txqueue"
)

// Begin claims a key, or finds its outcome. It is the first step of the two that
// [Do] takes, for adapters that cannot wrap their work in a function:
//
//   - With an error, nothing may run. It is a [*RefusedError], unless the
//     arguments were bad or ctx had already ended.
//   - If the call is [Call.Replayed], [Call.Result] has the stored outcome.
//   - Otherwise the caller owns the claim. It does the work under [Call.Context]
//     and must end the call, or the claim is renewed for ever.
//
// Begin ignores the defaults given to [New].
func (g *Guard) Begin(ctx context.Context, name, key string, opts ...CallOption) (*Call, error) {
	c := g.newCall(name, key, settings{}, opts)
	if err := c.begin(ctx, refuseToEncode); err != nil {
		return nil, err
	}
	return c, nil
}

func (g *Guard) newCall(name, key string, defaults settings, opts []CallOption) *Call {
	c := &Call{guard: g, id: id{name, key}, settings: defaults}
	for _, opt := range opts {
		opt.applyCall(&c.settings)
	}
	return c
}

// begin leaves c replayed or owned, or returns an error. encode is for the
// result of a reconcile function.
func (c *Call) begin(ctx context.Context, encode func(any) ([]byte, error)) error {
	g := c.guard
	if err := c.check(); err != nil {
		return err
	}
	if c.name == audit.Name {
		return fmt.Errorf("%w: the name %q is that of the audit trail", ErrInvalidKey, c.name)
	}
	if n := len(c.settings.fingerprint); n > maxFingerprint {
		return fmt.Errorf("onceward: the fingerprint has %d bytes, over the limit of %d: pass a digest", n, maxFingerprint)
	}
	if n := len(c.settings.memo); n > maxMemo {
		return fmt.Errorf("onceward: the memo has %d bytes, over the limit of %d", n, maxMemo)
	}
	if c.settings.inTx && !g.SupportsTx() {
		return errNoTx
	}
	if err := txqueue.CheckIsolation(c.settings.isolation); err != nil {
		return fmt.Errorf("onceward: %w", err)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	c.start, c.outer, c.owner = time.Now(), CallFrom(ctx), newVersion()
	ctx = c.enterHooks(ctx)
	if !g.enter(c.owner, c.within(func(outer *Call) bool { return outer.guard == g })) {
		return c.refused(ctx, c.refuse(ErrShutdown, 0, nil))
	}

	doubted, refusal := c.acquire(ctx)
	switch {
	case refusal != nil:
		defer g.leave(c.owner)
		return c.refused(ctx, refusal)
	case c.replayed:
		defer g.leave(c.owner)
		c.emitLast(ctx, c.event(KindReplayed, 0, c.err))
		return nil
	}
	c.run(ctx)
	if doubted != nil {
		g.emit(ctx, c.start, c.event(KindTakenOver, c.attempt, nil))
		if c.settings.policy.reconcile != nil {
			if err := c.reconcile(*doubted, encode); err != nil || c.replayed {
				return err
			}
		}
	}
	// Work that starts under an ended context fails at once, which would count as doubt.
	if cause := context.Cause(c.Context()); cause != nil {
		refusal := c.refuse(ErrUnavailable, 0, cause)
		_ = c.end(c.undo(), KindRefused, refusal)
		return refusal
	}
	return nil
}

func (c *Call) refused(ctx context.Context, refusal *RefusedError) error {
	c.emitLast(ctx, c.event(KindRefused, 0, refusal))
	return refusal
}
