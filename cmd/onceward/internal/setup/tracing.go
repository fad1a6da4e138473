package setup

import (
	"context"
	"log/slog"

	"github.com/onceward/onceward/cmd/onceward/internal/telemetry"
	"github.com/onceward/onceward/internal/inside"
)

// startTracing returns nil if tracing is off. Its settings are variables, which a reload cannot change.
func startTracing(ctx context.Context, log *slog.Logger) (*telemetry.Tracer, error) {
	tracer, err := telemetry.Start(ctx, log)
	if err != nil {
		return nil, &Mistake{error: err}
	}
	return tracer, nil
}

// assembleTracing comes after the pool, and before whatever sends through it.
func (r *Route) assembleTracing(a *assembly) error {
	if inside.SettingsOf(a.guard).Tracer != nil {
		a.proxy.Pool = telemetry.Transport(a.proxy.Pool)
	}
	return nil
}
