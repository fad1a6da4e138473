package telemetry

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
)

// quietFor is the least time between two lines of the log about tracing.
const quietFor = time.Minute

// longestError bounds what a collector's answer can put in the log.
const longestError = 512

// complaints takes the SDK's errors and warnings. It has them only through two global hooks,
// and carries on with a default after a wrong setting, where the proxy exports nothing.
type complaints struct {
	mu       sync.Mutex   // owns all that follows
	log      *slog.Logger // nil during the start
	first    error        // of the start
	variable string       // the one that first is about, if the SDK has said
	logged   time.Time
	skipped  int
}

func catchComplaints() *complaints {
	c := &complaints{}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { c.add("", err) }))
	otel.SetLogger(logr.FromSlogHandler(sdkLog{c}))
	return c
}

func (c *complaints) add(variable string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.log == nil && c.first == nil:
		c.first, c.variable = err, variable
	case c.log == nil:
	case time.Since(c.logged) < quietFor:
		c.skipped++
	default:
		c.log.Warn("spans could not be exported", "error", clip(err.Error(), longestError), "unlogged_errors", c.skipped)
		c.logged, c.skipped = time.Now(), 0
	}
}

// blame returns the first complaint so far, or else err, under the name of its variable.
// If the SDK has named none, that is one of those that are suspect.
func (c *complaints) blame(err error, suspect func(name string) bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.first != nil {
		err = c.first
	}
	names := c.variable
	if names == "" {
		names = namesSet(suspect)
	}
	if err == nil || names == "" {
		return err
	}
	return fmt.Errorf("%s: %w", names, err)
}

// logTo ends the start.
func (c *complaints) logTo(log *slog.Logger) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.log = log
}

// An sdkLog is a [slog.Handler] that makes complaints of the SDK's own log.
type sdkLog struct{ to *complaints }

// Enabled takes the SDK's warnings, which have logr's verbosity 1.
func (sdkLog) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo-1 }
func (l sdkLog) WithAttrs([]slog.Attr) slog.Handler             { return l }
func (l sdkLog) WithGroup(string) slog.Handler                  { return l }

func (l sdkLog) Handle(_ context.Context, record slog.Record) error {
	var variable, cause string
	for attr := range record.Attrs {
		switch attr.Key {
		case "environment variable":
			variable = attr.Value.String()
		case "err":
			cause = ": " + attr.Value.String()
		}
	}
	l.to.add(variable, fmt.Errorf("%s%s", record.Message, cause))
	return nil
}
