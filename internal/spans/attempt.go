package spans

import (
	"context"
	"fmt"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/onceward/onceward/internal/tracing"
)

const parentHeader, stateHeader = "traceparent", "tracestate"

// Origin writes W3C's form whatever the global propagator is, so that every replica can read it.
func (t *Tracer) Origin(ctx context.Context) tracing.Origin {
	headers := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, headers)
	state := headers[stateHeader]
	if len(state) > tracing.MaxState { // whole entries go, and the oldest are last
		state = state[:max(strings.LastIndexByte(state[:tracing.MaxState+1], ','), 0)]
	}
	return tracing.Origin{Parent: headers[parentHeader], State: state}
}

// StartAttempt starts a new trace, because an attempt can come days after its poster's has ended.
// An origin that does not parse gives no link.
func (t *Tracer) StartAttempt(ctx context.Context, a tracing.Attempt) (inner context.Context, end func(tracing.Outcome)) {
	inner, end = ctx, func(tracing.Outcome) {} //nolint:wastedassign // these are returned after a panic
	defer contain()
	opts := []trace.SpanStartOption{
		trace.WithNewRoot(), trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(attrAttempt.Int(a.Number)),
	}
	headers := propagation.MapCarrier{parentHeader: a.Origin.Parent, stateHeader: a.Origin.State}
	if link := trace.LinkFromContext(propagation.TraceContext{}.Extract(context.Background(), headers)); link.SpanContext.IsValid() {
		opts = append(opts, trace.WithLinks(link))
	}
	ctx, span := t.tracer.Start(ctx, "onceward "+text(a.Queue), opts...)
	t.setKey(span, a.ID)
	return ctx, func(outcome tracing.Outcome) {
		defer contain()
		span.SetAttributes(attrOutcome.String(string(outcome)))
		if outcome != tracing.Done {
			span.SetStatus(codes.Error, string(outcome))
		}
		span.End()
	}
}

// contain keeps the panic of a sampler or a span processor from failing an event.
func contain() {
	if p := recover(); p != nil {
		otel.Handle(fmt.Errorf("onceward: tracing an attempt panicked: %v", p))
	}
}
