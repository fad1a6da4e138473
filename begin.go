package onceward

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"
)

var errReentered = errors.New("the call re-entered its own key")

// Begin claims a key, or finds its outcome. It is the first step of the two that
// [Do] takes, for doors that cannot wrap their work in a function:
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
	if err := c.begin(ctx, c.settings.encode); err != nil {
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
	if n := len(c.settings.fingerprint); n > maxFingerprint {
		return fmt.Errorf("onceward: the fingerprint has %d bytes, over the limit of %d: pass a digest", n, maxFingerprint)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	c.start, c.outer = time.Now(), CallFrom(ctx)
	if !g.enter(c.within(func(outer *Call) bool { return outer.guard == g })) {
		return c.refused(ctx, c.refuse(ErrShutdown, 0, nil))
	}

	doubted, refusal := c.acquire(ctx)
	switch {
	case refusal != nil:
		defer g.leave()
		return c.refused(ctx, refusal)
	case c.replayed:
		defer g.leave()
		g.emit(ctx, c.start, c.event(KindReplayed, 0, c.err))
		return nil
	}
	c.run(ctx)
	if doubted == nil {
		return nil
	}
	g.emit(ctx, c.start, c.event(KindTakenOver, c.attempt, nil))
	if c.settings.policy.reconcile == nil {
		return nil
	}
	return c.reconcile(*doubted, encode)
}

func (c *Call) refused(ctx context.Context, refusal *RefusedError) error {
	c.guard.emit(ctx, c.start, c.event(KindRefused, 0, refusal))
	return refusal
}

// within reports whether the work of a matching call is making this one.
func (c *Call) within(match func(outer *Call) bool) bool {
	for outer := c.outer; outer != nil; outer = outer.outer {
		if !outer.ended.Load() && match(outer) {
			return true
		}
	}
	return false
}

// acquire runs the state machine until c is owned, replayed or refused. It
// returns the entry in doubt that c took over, if any.
func (c *Call) acquire(ctx context.Context) (*Entry, *RefusedError) {
	// An earlier call of this process may still owe the store its outcome. Until
	// that is written, the record would show a false "running" or "in doubt".
	if owed, err := c.guard.backlog.flush(ctx, c.id); err != nil {
		return nil, c.unavailable(ctx, err, owed.kind != kindReleased)
	}

	var (
		rec  Record // assumed absent at first, so that a new call or a replay takes one round trip
		seen bool   // whether the store has shown an earlier call
		wait waiter
	)
	defer wait.stop()
	for {
		env, state, err := inspect(rec)
		if err != nil {
			return nil, c.refuse(ErrDamaged, 0, err)
		}
		age := env.elapsed + rec.Age
		seen = seen || state != StateAbsent

		switch {
		case state != StateAbsent && !bytes.Equal(env.fingerprint, c.settings.fingerprint):
			refusal := c.refuse(ErrMismatch, age, nil)
			refusal.Fingerprint = env.fingerprint
			return nil, refusal

		case state == StateDone:
			c.replay(&env, age)
			return nil, nil

		case state != StateAbsent && c.ownedByOuter(env.owner):
			return nil, c.refuse(ErrInProgress, age, errReentered)

		case state == StateRunning:
			if !wait.pause(ctx, c) {
				return nil, c.refuse(ErrInProgress, age, ctx.Err())
			}
			if rec, err = c.guard.store.get(ctx, c.id); err != nil && ctx.Err() != nil {
				return nil, c.refuse(ErrInProgress, age, ctx.Err())
			}

		case state == StateInDoubt && c.settings.policy == Hold:
			return nil, c.refuse(ErrInDoubt, age, errors.New(env.doubtReason()))

		default:
			var doubted *Entry
			if state == StateInDoubt {
				doubted = new(newEntry(rec))
			}
			var won bool
			if rec, won, err = c.claim(ctx, rec.Version, doubted); won {
				return doubted, nil
			}
		}
		if err != nil {
			return nil, c.unavailable(ctx, err, seen)
		}
	}
}

func (c *Call) ownedByOuter(owner uint64) bool {
	return c.within(func(outer *Call) bool { return outer.owner == owner })
}

// unavailable refuses the call, or under FailOpen lets it run unguarded, unless
// an earlier call with its key is known.
func (c *Call) unavailable(ctx context.Context, err error, known bool) *RefusedError {
	if !c.guard.failOpen || known || ctx.Err() != nil {
		return c.refuse(ErrUnavailable, 0, err)
	}
	c.attempt, c.unguarded = 1, err
	return nil
}

// claim tries to replace the given version with a claim of c's own. If it
// loses, it returns the record that is stored.
func (c *Call) claim(ctx context.Context, old uint64, doubted *Entry) (stored Record, won bool, err error) {
	if err := c.guard.backlog.admit(); err != nil {
		return Record{}, false, err
	}
	c.owner, c.renewed = newVersion(), time.Now()
	c.attempt, c.origin, c.earlierDoubt = 1, c.renewed, ""
	if doubted != nil {
		c.attempt, c.origin, c.earlierDoubt = doubted.Attempt+1, c.renewed.Add(-doubted.Age), doubted.Reason
	}
	rec := c.record(c.running(), c.renewed)
	c.version = rec.Version

	stored, err = c.guard.store.swap(ctx, old, rec)
	switch {
	case err != nil:
		if certainty, _ := judge(err); certainty == noEffect {
			return Record{}, false, err
		}
	case stored.Version != rec.Version:
		return stored, false, nil
	case time.Since(c.renewed) > c.guard.lease/2:
		// The answer was slow. Work must not start on a lease that is all but over.
		if err = c.renew(ctx); errors.Is(err, errTakenOver) {
			return Record{}, false, nil
		}
	}
	if err != nil {
		// The claim may have landed, or may yet. Left there, it would turn into doubt.
		c.guard.backlog.add(ctx, c.closing(c.undo()))
		return Record{}, false, err
	}
	return stored, true, nil
}
