package bench

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/journal"
)

// BenchmarkBacklog opens and drains a journal of pending 1 KiB events.
func BenchmarkBacklog(b *testing.B) {
	for _, events := range []int64{100_000, 1_000_000} {
		b.Run(fmt.Sprintf("events=%d", events), func(b *testing.B) {
			var peak uint64
			for b.Loop() {
				b.StopTimer()
				dir := b.TempDir()
				fillJournal(b, dir, events)
				debug.FreeOSMemory()
				b.StartTimer()
				peak = max(peak, peakMemory(func() { drainJournal(b, dir, events) }))
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(events)/float64(b.N), "µs/event")
			b.ReportMetric(float64(peak)/1e6, "peak-MB")
		})
	}
}

func fillJournal(b *testing.B, dir string, events int64) {
	j, err := journal.Open(b.Context(), dir, func(context.Context, []byte) error { return nil }, journal.Paused())
	check(b, err)
	var posted atomic.Int64
	var posters sync.WaitGroup
	errs, event := make([]error, 500), make([]byte, 1<<10)
	for i := range errs {
		posters.Go(func() {
			for errs[i] == nil && posted.Add(1) <= events {
				_, errs[i] = j.Post(b.Context(), event)
			}
		})
	}
	posters.Wait()
	check(b, errors.Join(append(errs, j.Close())...))
}

func drainJournal(b *testing.B, dir string, events int64) {
	var got atomic.Int64
	j, err := journal.Open(b.Context(), dir, func(context.Context, []byte) error {
		got.Add(1)
		return nil
	})
	check(b, err)
	check(b, errors.Join(j.Drain(b.Context()), j.Close()))
	if got.Load() != events {
		b.Fatalf("%d of %d events arrived", got.Load(), events)
	}
}

// peakMemory samples all that the Go runtime holds of the system's memory.
func peakMemory(run func()) (peak uint64) {
	done := make(chan struct{})
	var sampler sync.WaitGroup
	sampler.Go(func() {
		s := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
		for {
			metrics.Read(s)
			peak = max(peak, s[0].Value.Uint64()-s[1].Value.Uint64())
			select {
			case <-done:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	defer sampler.Wait()
	defer close(done)
	run()
	return
}
