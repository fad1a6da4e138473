package journal

// The user's code runs on the journal's goroutines, where a panic would end the process.

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/onceward/onceward"
)

// guarded turns a panic into a permanent error.
func (c *config) guarded(fn func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = onceward.Permanent(fmt.Errorf("panic: %v", p))
			c.report(slog.LevelError, "a function panicked", "error", err, "stack", string(debug.Stack()))
		}
	}()
	return fn()
}

// report logs. A logger that panics costs only its line.
func (c *config) report(level slog.Level, message string, attrs ...any) {
	defer func() { _ = recover() }()
	c.logger.Log(context.Background(), level, "journal: "+message, append([]any{"dir", c.files.Dir}, attrs...)...)
}

// call runs process or the failure handler. Nothing can stop one that ignores its
// context, so it is named in the log.
func (j *Journal[E]) call(ctx *attemptContext, fn func() error) error {
	j.running.add(ctx)
	defer j.running.remove(ctx)
	return j.guarded(fn)
}

func (c *config) reportOverdue(a Attempt) {
	c.report(slog.LevelWarn, "an attempt ignores its context, and holds up its worker and Close until it returns",
		"id", a.ID, "attempt", a.Number, "timeout", c.timeout, "workers", c.workers)
}
