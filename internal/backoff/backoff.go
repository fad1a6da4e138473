// Package backoff spaces out retries.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// A Policy doubles a delay from First up to Cap.
type Policy struct {
	First, Cap time.Duration
}

// Delay returns the pause after a number of failures in a row, counted from 1.
// It is drawn from the upper half of the current step, so that callers spread
// out and none retries at once.
func (p Policy) Delay(failures int) time.Duration {
	step := p.Cap
	if shift := max(failures, 1) - 1; shift < 63 && p.First <= p.Cap>>shift {
		step = p.First << shift
	}
	if step <= 0 {
		return 0
	}
	return step - rand.N(step/2+1)
}

// Sleep pauses for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
