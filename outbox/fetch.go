package outbox

import (
	"context"
	"time"

	"github.com/onceward/onceward/internal/eventtable"
)

const (
	// longestWait is how long claimed events wait for a worker before they go back, for other replicas.
	longestWait = 250 * time.Millisecond
	// mostUnrecorded bounds the attempts that have ended and wait for the database.
	mostUnrecorded = 4 * mostClaimed
)

func (c *courier) fetchUntilStopped() {
	fetching := trouble{storage: c.storage, what: "fetch events"}
	for c.awaitRoom() {
		c.handOut(c.direct.take(), false)
		switch poll, search, wait := c.pace.next(max(cap(c.workers)-len(c.workers), 1)); {
		case poll:
			fetching.note(c.taking, c.poll())
		case search.Limit > 0:
			probe := c.pace.down(search.State)
			claims, err := c.claim(search)
			c.handOut(claims, probe)
			fetching.note(c.taking, err)
		default:
			c.sleep(wait, c.pace.changed)
		}
	}
}

// sleep ends early when the courier stops, or wake has an item.
func (c *courier) sleep(d time.Duration, wake chan struct{}) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-c.taking.Done():
	case <-wake:
	case <-timer.C:
	}
}

// awaitRoom waits until a worker is free, and reports false once the courier stops.
func (c *courier) awaitRoom() bool {
	for c.leases.count() > cap(c.workers)+mostUnrecorded && c.taking.Err() == nil {
		c.sleep(firstPoll, nil)
	}
	for !c.takeWorker(time.After(longestWait)) {
		if c.taking.Err() != nil {
			return false
		}
		c.pace.overrun()
		c.release(c.direct.take()...)
	}
	<-c.workers
	return true
}

// takeWorker is called only by the goroutine that fetches.
func (c *courier) takeWorker(overdue <-chan time.Time) bool {
	if c.taking.Err() != nil {
		return false
	}
	select {
	case c.workers <- struct{}{}:
		return true
	case <-overdue:
	case <-c.taking.Done():
	}
	return false
}

func (c *courier) poll() error {
	began := time.Now()
	outlook, err := c.peek(c.taking)
	if err != nil {
		return err
	}
	c.pace.polled(outlook, time.Since(began))
	if outlook.Unsorted {
		signal(c.unsorted)
	}
	return nil
}

func (c *courier) claim(s eventtable.Search) ([]*claim, error) {
	// A stop does not interrupt this, or nobody would know which rows to give back.
	ctx, cancel := c.limit(c.lasting)
	defer cancel()
	found, err := c.table.Due(ctx, s)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		c.pace.searched(s, nil, 0)
		return nil, nil
	}
	sent := time.Now()
	won, err := c.table.Claim(ctx, found, c.settings.Lease)
	if err != nil {
		// If this fails too, the rows that were taken are free again after a lease.
		_ = c.do(c.lasting, func(ctx context.Context) error { return c.table.Release(ctx, won) })
		return nil, err
	}
	c.pace.searched(s, found, len(won))
	return c.leases.add(c.working, won, s.State, sent), nil
}

// handOut starts an attempt for each claim, or gives it back.
func (c *courier) handOut(claims []*claim, probe bool) {
	if len(claims) == 0 {
		return
	}
	var suspects, unwanted []*claim
	overdue := time.NewTimer(longestWait)
	defer overdue.Stop()
	for _, cl := range claims {
		switch {
		case cl.Strikes >= eventtable.Suspect:
			suspects = append(suspects, cl)
		case len(unwanted) > 0, !probe && c.pace.down(cl.queue):
			unwanted = append(unwanted, cl)
		case c.takeWorker(overdue.C):
			c.attempts.Go(func() { c.attempt(cl) })
		default:
			c.pace.overrun()
			unwanted = append(unwanted, cl)
		}
	}
	c.release(unwanted...)
	for i, cl := range suspects {
		if !c.trySuspect(cl) {
			c.release(suspects[i:]...)
			return
		}
	}
}

// release gives back claims that were not attempted. If that fails, they are free again after a lease.
func (c *courier) release(claims ...*claim) {
	if len(claims) == 0 {
		return
	}
	_ = c.do(c.lasting, func(ctx context.Context) error { return c.table.Release(ctx, rowsOf(claims)) })
	for _, cl := range claims {
		c.leases.remove(cl)
	}
	c.pace.lookSoon()
}
