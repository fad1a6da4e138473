package deferral

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestATallyHoldsItsLimitAndSeldomCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit, size, countTakes = 50_000, 10, 100 * time.Millisecond
		var stored, counts atomic.Int64
		tally := newTally(limit, func(context.Context) (Backlog, error) {
			counts.Add(1)
			seen := stored.Load()
			time.Sleep(countTakes)
			return Backlog{Bytes: seen}, nil
		})
		began := time.Now()
		for range 10_000 {
			written, err := tally.reserve(t.Context(), size)
			time.Sleep(time.Millisecond)
			if err == nil {
				stored.Add(size)
				written()
			} else if !errors.Is(err, errFull) {
				t.Fatal(err)
			}
		}
		// Only the first post waits for a count.
		if took := time.Since(began); stored.Load() != limit || counts.Load() > 10 || took != 10*time.Second+countTakes {
			t.Errorf("%d bytes were let in, with %d counts in %v", stored.Load(), counts.Load(), took)
		}
		time.Sleep(countTakes)
	})
}

func TestAPostToALongQueueWaitsForNoCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const countTakes = 100 * time.Millisecond
		var counts atomic.Int64
		tally := newTally(1<<30, func(context.Context) (Backlog, error) {
			counts.Add(1)
			time.Sleep(countTakes)
			return Backlog{Pending: 100_000, Bytes: 100 << 20}, nil
		})
		for i := range 20 {
			began := time.Now()
			if _, err := tally.reserve(t.Context(), 1000); err != nil || (i > 0 && time.Since(began) > 0) {
				t.Fatalf("post %d took %v: %v", i, time.Since(began), err)
			}
			time.Sleep(3 * time.Second)
		}
		if n := counts.Load(); n < 2 || n > 3 {
			t.Errorf("it counted %d times in a minute", n)
		}
	})
}
