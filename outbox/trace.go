package outbox

import (
	"context"

	"github.com/onceward/onceward/internal/tracing"
)

// originOf returns the trace context to store with a post. It is zero unless the Guard is traced.
func (s *storage) originOf(ctx context.Context) tracing.Origin {
	if s.settings.Tracer == nil {
		return tracing.Origin{}
	}
	return s.settings.Tracer.Origin(ctx)
}

// startSpan returns the context for the functions of an attempt.
func (c *courier) startSpan(cl *claim, origin tracing.Origin) (_ context.Context, end func(tracing.Outcome)) {
	ctx := context.WithValue(cl.ctx, attemptKey{}, running{c, cl, origin})
	if c.settings.Tracer == nil {
		return ctx, func(tracing.Outcome) {}
	}
	queue := c.name
	if !c.forFlows { // whose names say what they are
		queue = "outbox:" + queue
	}
	return c.settings.Tracer.StartAttempt(ctx, tracing.Attempt{Queue: queue, ID: cl.ID, Number: cl.Attempts, Origin: origin})
}
