package outbox

// An event can kill its process, by a fatal error or by exhausting memory, and takes its
// neighbours' claims with it. So an event whose last two claims both lapsed is a suspect.
// A suspect runs alone, and each such attempt is counted first. Only the event at fault
// goes on collecting those counts, and is parked as failed.

import (
	"context"
	"fmt"
	"time"

	"github.com/onceward/onceward/internal/eventtable"
)

// deathsAlone is how often a suspect may take the process down by itself.
const deathsAlone = 3

// oneSuspect has an item while any outbox of this process is running a suspect.
var oneSuspect = make(chan struct{}, 1)

// trySuspect ends a suspect's claim, unless it reports false.
func (c *courier) trySuspect(cl *claim) bool {
	if cl.Strikes >= eventtable.Suspect+deathsAlone {
		c.keepFailed(cl, fmt.Errorf("the process died during %d attempts in a row", cl.Strikes-1))
		c.leases.remove(cl)
		return true
	}
	select {
	case oneSuspect <- struct{}{}:
		defer func() { <-oneSuspect }()
	case <-c.taking.Done():
		return false
	}

	// An attempt that outlasts its deadline may never return, and is not waited for.
	taken, overdue := 0, time.After(c.timeout+overdueAfter)
	for taken < cap(c.workers) && c.takeWorker(overdue) {
		taken++
	}
	defer func() {
		for range taken {
			<-c.workers
		}
	}()
	if taken == 0 || c.taking.Err() != nil || !c.strike(cl) {
		return false
	}
	taken-- // the attempt frees its own
	c.attempts.Go(func() { c.attempt(cl) })
	c.sleep(c.timeout+overdueAfter, cl.ended) // which is after its outcome is recorded, out of the next suspect's reach
	return true
}

func (c *courier) strike(cl *claim) (held bool) {
	err := c.do(c.lasting, func(ctx context.Context) (err error) {
		held, err = c.table.Strike(ctx, cl.Claim)
		return err
	})
	return held && err == nil
}
