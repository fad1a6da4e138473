// Package versus compares the throughput of two implementations. They take
// short turns, so that a noisy neighbour or a slow spell of the disk hits both.
package versus

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const turn = 250 * time.Millisecond

// A Side does one unit of work for one of the two things compared. No two calls in
// a run get the same n.
type Side func(ctx context.Context, n uint64) error

// Run loads each side from so many goroutines, and reports the calls/s of both
// and the ratio of ours to the peer's. One iteration takes about a second.
func Run(b *testing.B, goroutines int, ours, peer Side) {
	b.Helper()
	us, them := &tally{name: "ours", call: ours}, &tally{name: "the peer", call: peer}
	round := func() {
		// In this order a steady drift favours neither.
		for _, t := range []*tally{us, them, them, us} {
			if err := t.takeTurn(b.Context(), goroutines); err != nil {
				b.Fatalf("%s: %v", t.name, err)
			}
		}
	}
	round() // warms up
	us.reset()
	them.reset()
	for b.Loop() {
		round()
	}
	Report(b, "", us.rate(), them.rate())
}

// Report gives two rates, in calls a second, and their ratio. The prefix tells apart
// the comparisons of one benchmark.
func Report(b *testing.B, prefix string, ours, peer float64) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours, prefix+"ours/s")
	b.ReportMetric(peer, prefix+"peer/s")
	b.ReportMetric(ours/peer, prefix+"ratio")
}

type tally struct {
	name    string
	call    Side
	calls   atomic.Uint64
	warmup  uint64
	elapsed time.Duration
}

// takeTurn counts the time until the last call that it began has ended.
func (t *tally) takeTurn(ctx context.Context, goroutines int) error {
	errs := make([]error, goroutines)
	start := time.Now()
	var wg sync.WaitGroup
	for i := range goroutines {
		wg.Go(func() {
			for errs[i] == nil && time.Since(start) < turn {
				errs[i] = t.call(ctx, t.calls.Add(1))
			}
		})
	}
	wg.Wait()
	t.elapsed += time.Since(start)
	return errors.Join(errs...)
}

func (t *tally) reset() { t.warmup, t.elapsed = t.calls.Load(), 0 }

func (t *tally) rate() float64 { return float64(t.calls.Load()-t.warmup) / t.elapsed.Seconds() }
