package logging

import (
	"context"
	"log"
	"log/slog"
	"strings"
)

// An ErrorLog keeps a request's context for code that logs without one, as ReverseProxy
// does. It can be a field of what the request has anyway, and then allocates nothing.
type ErrorLog struct {
	logger log.Logger
	ctx    context.Context
	to     *slog.Logger
}

// Bind returns a logger whose lines go to the given one, as warnings with ctx.
func (e *ErrorLog) Bind(ctx context.Context, to *slog.Logger) *log.Logger {
	e.ctx, e.to = ctx, to
	e.logger.SetOutput(e)
	return &e.logger
}

// Write logs one line.
func (e *ErrorLog) Write(line []byte) (int, error) {
	e.to.WarnContext(e.ctx, strings.TrimSuffix(string(line), "\n"))
	return len(line), nil
}
