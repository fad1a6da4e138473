// Package telemetry makes the spans of the proxy's requests, and exports them by OTLP
// as OpenTelemetry's standard variables say.
package telemetry

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/spans"
)

const scope = "github.com/onceward/onceward/cmd/onceward"

// flushLimit is all that a collector can add to a stop.
const flushLimit = 3 * time.Second

// A Tracer queues spans, and exports them in the background. It drops those that its queue has no room for.
type Tracer struct {
	provider *sdktrace.TracerProvider
	exporter sdktrace.SpanExporter
	tracer   trace.Tracer
	log      *slog.Logger
}

// Start returns nil if the variables ask for no tracing. It connects to nothing, so an
// error is about a variable, which it names.
func Start(ctx context.Context, log *slog.Logger) (*Tracer, error) {
	to, err := readDestination()
	if to == nil || err != nil {
		return nil, err
	}
	sdk := catchComplaints()
	service, err := resource.New(ctx, resource.WithAttributes(semconv.ServiceName("onceward")), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err := sdk.blame(err, func(name string) bool { return name == "OTEL_RESOURCE_ATTRIBUTES" }); err != nil {
		return nil, err
	}
	t := &Tracer{log: log}
	if t.exporter, err = to.open(ctx); err != nil {
		return nil, sdk.blame(err, isOfTLS)
	}
	if err := sdk.blame(nil, isOfTLS); err != nil {
		return nil, errors.Join(err, t.exporter.Shutdown(ctx))
	}
	t.provider = sdktrace.NewTracerProvider(sdktrace.WithResource(service), sdktrace.WithBatcher(t.exporter))
	if err := sdk.blame(nil, isOfSampler); err != nil {
		t.Stop(ctx)
		return nil, err
	}
	sdk.logTo(log)
	t.tracer = t.provider.Tracer(scope)
	return t, nil
}

// open turns TLS off for the default endpoint, which the standard has without it, and the SDK with it.
func (d *destination) open(ctx context.Context) (sdktrace.SpanExporter, error) {
	switch {
	case d.grpc && d.local:
		return otlptracegrpc.New(ctx, otlptracegrpc.WithInsecure())
	case d.grpc:
		return otlptracegrpc.New(ctx)
	case d.local:
		return otlptracehttp.New(ctx, otlptracehttp.WithInsecure())
	default:
		return otlptracehttp.New(ctx)
	}
}

// Option traces a Guard's calls, and the deliveries that go through it. No span has a key.
func (t *Tracer) Option() onceward.Option { return spans.New(t.tracer, false).Option() }

// Stop sends the spans that are queued, even if ctx has ended. Their loss is only logged. A nil Tracer has none.
func (t *Tracer) Stop(ctx context.Context) {
	if t == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushLimit)
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		t.log.WarnContext(ctx, "the last spans were not exported", "limit", flushLimit, "error", err)
		_ = t.exporter.Shutdown(ctx) // it ends the export under way, and can only repeat that the time is up
	}
}

// clip returns a copy, so that a queued span does not keep a whole request line in memory. The
// copy is UTF-8, since an exporter refuses a batch in which one string is not.
func clip(text string, limit int) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), limit)], ""))
}
