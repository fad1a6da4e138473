package onceward

import (
	"sync"
	"time"
)

// cohortsPerLease bounds both the Guard's timers and how early a first renewal comes.
const cohortsPerLease = 64

// A cohort is the claims that were written at about the same time. They share one
// timer for their first renewal, so that short work, which is most of it, costs
// neither a timer nor a goroutine. Once empty it refers to nothing, so its timer is
// left to run out.
type cohort struct {
	renewed time.Time // no claim in it is older

	mu    sync.Mutex
	calls []*Call // under mu, and so is each one's place
	due   bool    // the timer has fired; under mu
}

// A renewal is a claim's part in a cohort.
type renewal struct {
	cohort *cohort
	place  int // in the cohort's calls

	// Made when the cohort is due.
	stop, stopped chan struct{}
}

func (c *Call) startRenewing() {
	g := c.guard
	newest := g.cohort.Load()
	if newest != nil && newest.suits(c) && newest.join(c) {
		return
	}
	own := &cohort{renewed: c.renewed}
	own.join(c)
	time.AfterFunc(c.untilRenewal(), own.renew)
	// A time with no monotonic reading comes from testing/synctest. A Guard can
	// outlive a bubble, and the bubble's timers do not, so those are never shared.
	if faked := own.renewed == own.renewed.Round(0); !faked && (newest == nil || own.renewed.After(newest.renewed)) { //nolint:staticcheck // Equal ignores that reading
		g.cohort.CompareAndSwap(newest, own)
	}
}

func (c *Call) stopRenewing() {
	if r := &c.renewal; !r.cohort.leave(c) {
		close(r.stop)
		<-r.stopped
	}
}

func (co *cohort) suits(c *Call) bool {
	later := c.renewed.Sub(co.renewed)
	return later >= 0 && later <= c.guard.lease/cohortsPerLease
}

// join returns false if the cohort is due already.
func (co *cohort) join(c *Call) bool {
	co.mu.Lock()
	defer co.mu.Unlock()
	if co.due {
		return false
	}
	c.renewal = renewal{cohort: co, place: len(co.calls)}
	co.calls = append(co.calls, c)
	return true
}

// leave returns false if the claim's goroutine has been started.
func (co *cohort) leave(c *Call) bool {
	co.mu.Lock()
	defer co.mu.Unlock()
	if co.due {
		return false
	}
	last := len(co.calls) - 1
	moved := co.calls[last]
	co.calls[c.renewal.place], moved.renewal.place = moved, c.renewal.place
	co.calls[last], co.calls = nil, co.calls[:last]
	return true
}

// renew gives each claim a goroutine, so that one stalled renewal delays no other.
func (co *cohort) renew() {
	co.mu.Lock()
	defer co.mu.Unlock()
	for _, c := range co.calls {
		stop, stopped := make(chan struct{}), make(chan struct{})
		c.renewal.stop, c.renewal.stopped = stop, stopped
		go func() {
			defer close(stopped)
			c.keepRenewing(stop)
		}()
	}
	co.calls, co.due = nil, true
}
