package setup

import (
	"context"
	"log/slog"

	"github.com/onceward/onceward/cmd/onceward/internal/telemetry"
	"github.com/onceward/onceward/internal/inside"
)

// startTracing returns nil if tracing is off. Its settings are variables, which a reload cannot change.
// A platform may set them for all its programs, so one that cannot be used does not stop the proxy.
func startTracing(ctx context.Context, log *slog.Logger) *telemetry.Tracer {
	tracer, err := telemetry.Start(ctx, log)
	if err != nil {
		log.WarnContext(ctx, "tracing is off, because a variable cannot be used", "error", err)
		return nil
	}
	if err := telemetry.CheckPropagators(); tracer != nil && err != nil {
		log.WarnContext(ctx, "traces are continued by W3C's traceparent only", "error", err)
	}
	return tracer
}

// checkTracing fails where startTracing warns.
func checkTracing(ctx context.Context, log *slog.Logger) error {
	tracer, err := telemetry.Start(ctx, log)
	if tracer != nil {
		tracer.Stop(ctx)
		err = telemetry.CheckPropagators()
	}
	if err != nil {
		return &Mistake{error: err}
	}
	return nil
}

// assembleTracing comes after the pool, and before whatever sends through it.
func (r *Route) assembleTracing(a *assembly) error {
	if inside.SettingsOf(a.guard).Tracer != nil {
		a.proxy.Pool = telemetry.Transport(a.proxy.Pool)
	}
	return nil
}
