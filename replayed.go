package onceward

import (
	"context"
	"sync/atomic"
)

type replayKey struct{}

type replayReport struct {
	outer    *Call // calls nested deeper than this do not report
	replayed atomic.Bool
}

// TrackReplay returns a context, and a function that reports whether the last
// call made with it got a stored outcome in place of running. Calls nested in
// that call's work do not count.
func TrackReplay(ctx context.Context) (_ context.Context, replayed func() bool) {
	report := &replayReport{outer: CallFrom(ctx)}
	return context.WithValue(ctx, replayKey{}, report), report.replayed.Load
}
