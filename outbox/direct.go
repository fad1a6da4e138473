package outbox

// An event that this replica has room for is inserted as claimed already. That saves the
// commit of a claim, and changes nothing else: if the replica dies, the lease lapses.

import (
	"sync"
	"time"

	"github.com/onceward/onceward/internal/eventtable"
)

// direct has the events on their way from a post straight to the workers.
type direct struct {
	mu      sync.Mutex
	places  int      // events that are being posted, or wait for a worker; under mu
	waiting []*claim // under mu
	open    bool     // under mu
}

// reserve reports whether to insert one more event as claimed. If so, call unreserve after the post.
func (c *courier) reserve() bool {
	room := c.pace.room(cap(c.workers) - len(c.workers))
	d := &c.direct
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.open || d.places >= room {
		return false
	}
	d.places++
	return true
}

func (c *courier) unreserve() {
	d := &c.direct
	d.mu.Lock()
	defer d.mu.Unlock()
	d.places--
}

// adopt takes on events that were inserted as claimed.
func (c *courier) adopt(rows []eventtable.Claim, sent time.Time) {
	claims := c.leases.add(c.working, rows, eventtable.Ready, sent)
	if !c.queue(claims) {
		c.release(claims...)
	}
}

// queue reports false once the courier has stopped.
func (c *courier) queue(claims []*claim) bool {
	d := &c.direct
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.open {
		return false
	}
	for _, cl := range claims {
		if cl.Started != nil {
			cl.Started.Store(true)
			c.attempts.Go(func() { c.attempt(cl) })
		} else {
			d.waiting, d.places = append(d.waiting, cl), d.places+1
			signal(c.pace.changed)
		}
	}
	return true
}

// take returns the claims that wait.
func (d *direct) take() []*claim {
	d.mu.Lock()
	defer d.mu.Unlock()
	claims := d.waiting
	d.waiting, d.places = nil, d.places-len(claims)
	return claims
}

func (d *direct) setOpen(open bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.open = open
}
