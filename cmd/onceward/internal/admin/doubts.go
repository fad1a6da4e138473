package admin

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/operator/keys"
)

// maxRows is the most that any list shows.
const maxRows = 100

// A census is the keys that were in doubt at one time.
type census struct {
	count  int
	oldest []keys.Record
	err    error
	began  time.Time
}

// doubts takes a census when one is asked for. On a large store that is slow, so it
// rests ten times as long as it worked, and askers make do with the last one.
type doubts struct {
	guard  *onceward.Guard
	wanted chan struct{}

	mu       sync.Mutex // owns the rest
	last     census
	restEnds time.Time
	taken    chan struct{} // closed at the next census
	resolved []uint64      // the versions that were resolved since the running census began
}

func newDoubts(g *onceward.Guard) *doubts {
	return &doubts{guard: g, wanted: make(chan struct{}, 1), taken: make(chan struct{})}
}

func (d *doubts) serve(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-d.wanted:
		}
		d.mu.Lock()
		resting := time.Now().Before(d.restEnds)
		d.resolved = nil
		d.mu.Unlock()
		if resting {
			continue
		}
		c := takeCensus(ctx, d.guard)
		d.mu.Lock()
		d.last, d.restEnds = c, time.Now().Add(10*time.Since(c.began))
		d.dropResolved()
		close(d.taken)
		d.taken = make(chan struct{})
		d.mu.Unlock()
	}
}

func takeCensus(ctx context.Context, g *onceward.Guard) census {
	c := census{began: time.Now()}
	trim := func() {
		slices.SortFunc(c.oldest, func(a, b keys.Record) int { return cmp.Or(cmp.Compare(b.Age, a.Age), cmp.Compare(a.Key, b.Key)) })
		c.oldest = c.oldest[:min(len(c.oldest), maxRows)]
	}
	for r, err := range keys.List(ctx, g, keys.Filter{State: onceward.StateInDoubt}) {
		if c.err = err; err != nil {
			break
		}
		if c.count, c.oldest = c.count+1, append(c.oldest, r); len(c.oldest) >= 2*maxRows {
			trim()
		}
	}
	trim()
	return c
}

// get waits a little for a new census, if one is due.
func (d *doubts) get() census {
	d.mu.Lock()
	defer d.mu.Unlock()
	if taken := d.taken; time.Now().After(d.restEnds) {
		select {
		case d.wanted <- struct{}{}:
		default:
		}
		d.mu.Unlock()
		select {
		case <-taken:
		case <-time.After(time.Second):
		}
		d.mu.Lock()
	}
	return d.last
}

// gauge is NaN while the count is unknown.
func (d *doubts) gauge() float64 {
	if c := d.get(); c.err == nil && !c.began.IsZero() {
		return float64(c.count)
	}
	return math.NaN()
}

// forget takes a key that has been resolved out of the census.
func (d *doubts) forget(version uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.resolved = append(d.resolved, version)
	d.dropResolved()
}

func (d *doubts) dropResolved() {
	left := slices.DeleteFunc(slices.Clone(d.last.oldest), func(r keys.Record) bool { return slices.Contains(d.resolved, r.Version) })
	d.last.count, d.last.oldest = d.last.count-len(d.last.oldest)+len(left), left
}
