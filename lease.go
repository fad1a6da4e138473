package onceward

import (
	"context"
	"errors"
	"fmt"
	"time"
)

var errTakenOver = fmt.Errorf("%w: the key was taken over, resolved or forgotten", ErrLeaseLost)

func (c *Call) running() envelope {
	return envelope{kind: kindRunning, owner: c.owner, lease: c.guard.lease, flow: c.handover.flow}
}

func (c *Call) untilRenewal() time.Duration { return c.guard.lease/3 - time.Since(c.renewed) }

// untilLost counts from before the last renewal was sent and keeps a tenth in
// hand, so the work is told before the store can show anyone a lapsed lease.
func (c *Call) untilLost() time.Duration {
	return c.guard.lease - c.guard.lease/10 - time.Since(c.renewed)
}

// keepRenewing goes on after the lease is lost: work can ignore its context, and
// while it runs, "running" is the truth.
func (c *Call) keepRenewing(stop <-chan struct{}) {
	lost := time.AfterFunc(c.untilLost(), func() { c.lose(ErrLeaseLost) })
	defer lost.Stop()
	for {
		// One stalled attempt must leave time for another.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(c.Context()), c.guard.lease/3)
		err := c.renew(ctx)
		cancel()

		next := min(c.guard.lease/20, time.Second)
		switch {
		case err == nil:
			lost.Reset(c.untilLost())
			next = c.untilRenewal()
		case errors.Is(err, errTakenOver):
			c.lose(err)
			return
		}
		select {
		case <-stop:
			return
		case <-time.After(next):
		}
	}
}

func (c *Call) renew(ctx context.Context) error {
	for {
		sent := time.Now()
		rec := c.record(c.running(), sent)
		stored, err := c.guard.store.swap(ctx, c.version, rec)
		switch {
		case err != nil:
			return err
		case stored.Version == rec.Version:
			c.version, c.renewed = rec.Version, sent
			return nil
		case !claimedBy(stored, c.owner):
			return errTakenOver
		}
		c.version = stored.Version // an earlier renewal landed, and its reply was lost
	}
}

func (c *Call) lose(cause error) {
	if c.Context().Err() == nil && !c.ended.Load() {
		c.cancel(cause)
		c.guard.emit(c.Context(), c.start, c.event(KindLeaseLost, c.attempt, cause))
	}
}

func claimedBy(rec Record, owner uint64) bool {
	env, err := decodeEnvelope(rec.Data)
	return err == nil && env.kind == kindRunning && env.owner == owner
}
