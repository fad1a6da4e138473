package onceward

import (
	"bytes"
	"context"
	"errors"
	"time"
)

var errReentered = errors.New("the call re-entered its own key")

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
	rec, refusal, settled := c.firstLook(ctx)
	if settled {
		return nil, refusal
	}
	var (
		checked uint64 // the lapsed version that has been read twice
		seen    bool   // whether the store has shown an earlier call
		wait    waiter
	)
	defer wait.stop()
	for {
		env, state, err := inspect(rec)
		if err != nil {
			return nil, c.refuse(ErrDamaged, 0, err)
		}
		age := env.elapsed + rec.Age
		bound := state != StateAbsent || env.flow != 0
		seen = seen || bound
		lapsed := state != StateRunning && env.kind == kindRunning
		if lapsed && env.owner != c.owner && c.guard.isActive(env.owner) {
			state = StateRunning // its lease has lapsed, but this process can see that it lives
		}

		busy := false
		switch {
		case bound && !bytes.Equal(env.fingerprint, c.settings.fingerprint):
			refusal := c.refuse(ErrMismatch, age, nil)
			refusal.Fingerprint = env.fingerprint
			return nil, refusal

		case state == StateDone:
			c.replay(&env, age)
			return nil, nil

		case state != StateAbsent && c.ownedByOuter(env.owner):
			return nil, c.refuse(ErrInProgress, age, errReentered)

		case state == StateRunning:
			busy = true

		case lapsed && checked != rec.Version:
			// Its owner may have ended in this process since the flush above.
			checked = rec.Version
			if _, err = c.guard.late.flush(ctx, c.id); err == nil {
				rec, err = c.guard.store.get(ctx, c.id)
			}

		case state == StateInDoubt && c.settings.policy == Hold:
			return nil, c.refuse(ErrInDoubt, age, errors.New(env.doubtReason()))

		default:
			var doubted *Entry
			if state == StateInDoubt {
				doubted = new(c.guard.newEntry(rec))
			}
			if c.settings.resumable && !c.settings.inTx {
				c.handover.flow, c.handover.awaited = env.flow, env.flow != 0
			}
			c.cleared, c.memo = env.kind == kindReleased && env.attempt > 0, c.ownMemo()
			if doubted != nil && c.settings.policy.reconcile != nil {
				c.memo = env.memo // the question stays about the attempt that was sent
			}
			var won bool
			rec, won, err = c.claim(ctx, rec.Version, doubted)
			if won {
				return doubted, nil
			}
			busy = errors.Is(err, ErrInProgress)
			if busy { // an open transaction holds the key, unseen
				seen = true
				if c.within(func(outer *Call) bool { return outer.id == c.id }) {
					return nil, c.refuse(ErrInProgress, age, errReentered)
				}
			} else if err != nil && !seen {
				rec, err = c.readInstead(ctx, err)
			}
		}
		if busy {
			if !wait.pause(ctx, c) {
				return nil, c.refuse(ErrInProgress, age, ctx.Err())
			}
			if rec, err = c.guard.store.get(ctx, c.id); err != nil && ctx.Err() != nil {
				return nil, c.refuse(ErrInProgress, age, ctx.Err())
			}
		}
		if err != nil {
			return nil, c.unavailable(ctx, err, seen)
		}
	}
}

// firstLook returns the record to start from. That is mostly the absent one, on
// trust, so that a new call or a replay takes one round trip. If the store fails,
// the call is settled: refused, or let run under FailOpen. So is one that has got
// its transaction already.
func (c *Call) firstLook(ctx context.Context) (rec Record, refusal *RefusedError, settled bool) {
	// An earlier call of this process may still owe the store its outcome. Until
	// that is written, the record would show a false "running" or "in doubt".
	owed, err := c.guard.late.flush(ctx, c.id)
	switch {
	case err != nil && owed.kind != kindReleased:
		return Record{}, c.unavailable(ctx, err, true), true
	case err != nil:
		rec, _ = c.readInstead(ctx, err)
		if rec.Version != 0 && !claimedBy(rec, owed.owner) {
			err = nil
		}
	case c.settings.inTx:
		rec, err = c.firstLookInTx(ctx)
	}
	if err != nil {
		return Record{}, c.unavailable(ctx, err, false), true
	}
	return rec, nil, c.tx != nil
}

// readInstead finds an earlier call in a store that turns writes down and still
// answers reads, as one that is full or locked does. Otherwise it returns fault.
func (c *Call) readInstead(ctx context.Context, fault error) (Record, error) {
	// After any other fault the store is likely down, and only FailOpen makes the wait worth it.
	if certainty, _ := judge(fault); certainty != noEffect && !c.guard.failOpen {
		return Record{}, fault
	}
	ctx, cancel := context.WithTimeout(ctx, c.guard.store.timeout/5)
	defer cancel()
	rec, err := c.guard.store.get(ctx, c.id)
	if env, state, _ := inspect(rec); err != nil || (state == StateAbsent && env.flow == 0) {
		return Record{}, fault
	}
	return rec, nil
}

func (c *Call) ownedByOuter(owner uint64) bool {
	return c.within(func(outer *Call) bool { return outer.owner == owner })
}

// unavailable refuses the call, or under FailOpen lets it run unguarded, unless
// an earlier call with its key is known.
func (c *Call) unavailable(ctx context.Context, err error, known bool) *RefusedError {
	if !c.guard.failOpen || c.settings.inTx || known || ctx.Err() != nil {
		return c.refuse(ErrUnavailable, 0, err)
	}
	c.attempt, c.unguarded = 1, err
	return nil
}

// claim tries to replace the given version with a claim of c's own. If it
// loses, it returns the record that is stored.
func (c *Call) claim(ctx context.Context, old uint64, doubted *Entry) (stored Record, won bool, err error) {
	if err := c.guard.late.admit(); err != nil {
		return Record{}, false, err
	}
	c.renewed = c.now()
	c.attempt, c.origin, c.earlierDoubt, c.doubtExpires = 1, c.renewed, "", time.Time{}
	if doubted != nil {
		c.attempt, c.origin, c.earlierDoubt = doubted.Attempt+1, c.renewed.Add(-doubted.Age), doubted.Reason
		if doubted.ExpiresIn > 0 {
			c.doubtExpires = c.renewed.Add(doubted.ExpiresIn)
		}
	}
	rec := c.record(c.running(), c.renewed)
	c.version = rec.Version

	if c.settings.inTx {
		// Until it commits, this claim can leave nothing behind.
		stored, c.tx, err = c.swapTx(ctx, old, rec)
		return stored, c.tx != nil, err
	}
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
		c.guard.late.add(ctx, c.closing(c.undo()))
		return Record{}, false, err
	}
	return stored, true, nil
}
