package onceward

import (
	"context"
	"log/slog"
	"time"
)

// An Event is something that a Guard did. Each call gives exactly one event
// whose kind [Kind.EndsCall].
type Event struct {
	Kind      Kind
	Name, Key string
	// Attempt is 1 for a first run, and one more for each run after doubt. It is
	// zero where nothing ran.
	Attempt int
	// Duration is the time since the call began, waiting included.
	Duration time.Duration
	// Err is the work's error, the refusal or the fault, if any.
	Err error
}

// A Kind says what an [Event] is. Later releases may add kinds.
type Kind string

// How a call ends.
const (
	KindRan       Kind = "ran"       // the work gave a result or a permanent error
	KindReleased  Kind = "released"  // the work failed with no effect
	KindInDoubt   Kind = "in-doubt"  // the work ended, and nobody knows its effect
	KindReplayed  Kind = "replayed"  // the stored outcome was returned
	KindRefused   Kind = "refused"   // Err is the *RefusedError
	KindUnguarded Kind = "unguarded" // the work ran under FailOpen; Err is the store's fault
)

// What else can happen to a key.
const (
	KindTakenOver     Kind = "taken-over"      // a key in doubt was claimed, to rerun or reconcile it
	KindLeaseLost     Kind = "lease-lost"      // the work's context was cancelled
	KindResultNotKept Kind = "result-not-kept" // replays of this key will be refused
	KindRecordDelayed Kind = "record-delayed"  // the store failed; recording goes on in the background
	KindRecorded      Kind = "recorded"        // a delayed record was written
	KindRecordLost    Kind = "record-lost"     // an outcome could not be recorded, and never will be
	KindResolved      Kind = "resolved"        // doubt was cleared by Resolve or Reconcile, or a verdict corrected
	KindForgotten     Kind = "forgotten"       // the key was removed by Forget
)

// EndsCall reports whether k is one of the ways in which a call ends.
func (k Kind) EndsCall() bool {
	switch k {
	case KindRan, KindReleased, KindInDoubt, KindReplayed, KindRefused, KindUnguarded:
		return true
	default:
		return false
	}
}

func (k Kind) level() slog.Level {
	switch k {
	case KindRan, KindReleased, KindReplayed, KindRefused, KindForgotten:
		return slog.LevelDebug
	case KindRecorded, KindResolved:
		return slog.LevelInfo
	case KindResultNotKept, KindRecordLost:
		return slog.LevelError
	default:
		return slog.LevelWarn
	}
}

// emit reports an event. start is when its call began, or zero.
func (g *Guard) emit(ctx context.Context, start time.Time, e Event) {
	// A logger's panic has nowhere to be reported, and on the Guard's own goroutines would end the process.
	defer func() { _ = recover() }()
	logger, level := g.Logger(), e.Kind.level()
	if g.logCalls {
		level = max(level, slog.LevelInfo)
	}
	logged := logger.Enabled(ctx, level)
	if !logged && len(g.observers) == 0 {
		return
	}
	if !start.IsZero() {
		e.Duration = time.Since(start)
	}
	for _, observe := range g.observers {
		g.contain(ctx, "an observer", func() { observe(ctx, e) })
	}
	if !logged {
		return
	}
	attrs := []slog.Attr{slog.String("name", e.Name), slog.String("key", e.Key)}
	if e.Attempt > 1 {
		attrs = append(attrs, slog.Int("attempt", e.Attempt))
	}
	if e.Duration > 0 {
		attrs = append(attrs, slog.Duration("duration", e.Duration))
	}
	// The work's own errors go to its caller, and can hold its arguments.
	if e.Err != nil && (e.Kind == KindRefused || e.Kind == KindUnguarded || !e.Kind.EndsCall()) {
		attrs = append(attrs, slog.String("error", e.Err.Error()))
	}
	logger.LogAttrs(ctx, level, "onceward: "+string(e.Kind), attrs...)
}

// contain keeps the panic of an observer or a hook from stranding a claim.
func (g *Guard) contain(ctx context.Context, what string, fn func()) {
	defer func() {
		if p := recover(); p != nil {
			defer func() { _ = recover() }() // the logger's
			g.Logger().ErrorContext(ctx, "onceward: "+what+" panicked", "panic", p)
		}
	}()
	fn()
}

func (i id) event(k Kind, attempt int, err error) Event {
	return Event{Kind: k, Name: i.name, Key: i.key, Attempt: attempt, Err: err}
}
