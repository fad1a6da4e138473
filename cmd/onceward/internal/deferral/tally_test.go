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
			if time.Sleep(time.Millisecond); err == nil {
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
