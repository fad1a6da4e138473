// Package onceotel reports a Guard, a Journal and an outbox through OpenTelemetry: the
// same metrics as the proxy's, and a span for each call and for each attempt at an event or a flow.
package onceotel

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/spans"
)

const scope = "github.com/onceward/onceward/contrib/onceotel"

// An Option configures the functions of this package.
type Option func(*config)

type config struct {
	meters   metric.MeterProvider
	tracers  trace.TracerProvider
	withKeys bool
}

func newConfig(opts []Option) config {
	c := config{meters: otel.GetMeterProvider(), tracers: otel.GetTracerProvider()}
	for _, opt := range opts {
		opt(&c)
	}
	return c
}

// MeterProvider sets where metrics go. The default is the global provider.
func MeterProvider(p metric.MeterProvider) Option { return func(c *config) { c.meters = p } }

// TracerProvider sets where spans go. The default is the global provider.
func TracerProvider(p trace.TracerProvider) Option { return func(c *config) { c.tracers = p } }

// KeysInSpans adds each call's or flow's key, and each event's id, to its span. No metric ever has one.
func KeysInSpans() Option { return func(c *config) { c.withKeys = true } }

type observer struct {
	calls, refusals, events metric.Int64Counter
	durations               metric.Float64Histogram
}

// Observe returns an option for [onceward.New] that reports the Guard's calls.
//
// Each call has a span, and those of its work are its children. Outboxes and flows that are
// opened on the Guard store their poster's trace context, and each attempt links to it.
func Observe(opts ...Option) (onceward.Option, error) {
	c, o := newConfig(opts), &observer{}
	meter := c.meters.Meter(scope)
	var errs [4]error
	o.calls, errs[0] = meter.Int64Counter("onceward.calls", metric.WithDescription("Calls, by how they ended."))
	o.refusals, errs[1] = meter.Int64Counter("onceward.refusals", metric.WithDescription("Calls that neither ran nor were replayed."))
	o.events, errs[2] = meter.Int64Counter("onceward.key_events", metric.WithDescription("What else happened to keys."))
	o.durations, errs[3] = meter.Float64Histogram("onceward.call.duration", metric.WithUnit("s"),
		metric.WithDescription("The time of a call, waiting included."),
		metric.WithExplicitBucketBoundaries(.001, .005, .025, .1, .25, 1, 2.5, 10, 30, 60))
	return spans.New(c.tracers.Tracer(scope), c.withKeys).Option(onceward.Observe(o.observe)), errors.Join(errs[:]...)
}

func (o *observer) observe(ctx context.Context, e onceward.Event) {
	name := attribute.String("name", spans.Operation(e.Name))
	if !e.Kind.EndsCall() {
		o.events.Add(ctx, 1, metric.WithAttributes(name, attribute.String("kind", string(e.Kind))))
		return
	}
	labels := metric.WithAttributes(name, attribute.String("outcome", string(e.Kind)))
	o.calls.Add(ctx, 1, labels)
	o.durations.Record(ctx, e.Duration.Seconds(), labels)
	if refusal, ok := errors.AsType[*onceward.RefusedError](e.Err); ok && e.Kind == onceward.KindRefused {
		o.refusals.Add(ctx, 1, metric.WithAttributes(name, attribute.String("reason", refusal.Code())))
	}
}
