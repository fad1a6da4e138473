package outbox

import (
	"context"
	"time"

	"github.com/onceward/onceward/internal/eventtable"
)

// crowdPause spaces out the sorting of one key's long backlog while other events are being delivered.
const crowdPause = 100 * time.Millisecond

// A sorter picks the next event of each order key. Package eventtable has the rules.
type sorter struct {
	*courier
	lastCrowd time.Time
}

func (c *courier) sortUntilStopped() {
	s, sorting := sorter{courier: c}, trouble{storage: c.storage, what: "put events in order"}
	for {
		select {
		case <-c.taking.Done():
			return
		case <-c.unsorted:
		}
		var after []byte
		for more := true; more && c.taking.Err() == nil; more = after != nil {
			err := c.do(c.taking, func(ctx context.Context) (err error) {
				after, err = s.sortPage(ctx, after)
				return err
			})
			sorting.note(c.taking, err)
			if err != nil {
				signal(c.unsorted)
			}
		}
	}
}

// sortPage returns where the next page starts, or nil after the last.
func (s *sorter) sortPage(ctx context.Context, after []byte) (next []byte, err error) {
	page, err := s.table.Unsorted(ctx, after)
	if err != nil {
		return nil, err
	}
	if len(page.Heads) > 0 {
		if err := s.table.Promote(ctx, page.Heads); err != nil {
			return page.Next, err
		}
		s.pace.expect(eventtable.Ready, 0)
	}
	if err := s.table.RemoveMarkers(ctx, page.Markers); err != nil {
		return page.Next, err
	}
	if page.Crowded && !s.mayThinCrowd() {
		return page.Next, nil
	}
	return page.Next, s.table.PutBehind(ctx, page.Behind)
}

// mayThinCrowd reports whether to put a page of one key's events behind. That can wait, since
// a key costs a pass only one page, however many of its events are unsorted.
func (s *sorter) mayThinCrowd() bool {
	if s.pace.idle() {
		signal(s.unsorted)
	} else if time.Since(s.lastCrowd) < crowdPause {
		return false
	}
	s.lastCrowd = time.Now()
	return true
}
