// Package spans makes Onceward's OpenTelemetry spans, for contrib/onceotel and the proxy.
// No span has an error's text, which can hold keys and arguments.
package spans

import (
	"context"
	"errors"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/tracing"
)

const (
	attrOutcome = attribute.Key("onceward.outcome")
	attrAttempt = attribute.Key("onceward.attempt")
	attrReason  = attribute.Key("onceward.reason")
	attrKey     = attribute.Key("onceward.key")
)

// A Tracer is a [tracing.Tracer] that also makes the spans of calls.
type Tracer struct {
	tracer   trace.Tracer
	withKeys bool
}

// New returns a Tracer whose spans have the keys of calls and the ids of events only if withKeys is set.
func New(tracer trace.Tracer, withKeys bool) *Tracer { return &Tracer{tracer, withKeys} }

// Option traces a Guard's calls, and the outboxes and flows that are opened on it. It applies the other options too.
func (t *Tracer) Option(others ...onceward.Option) onceward.Option {
	opts := append([]onceward.Option{onceward.Around(t.startCall), onceward.Observe(addEvent)}, others...)
	return inside.Traced(t, opts).(onceward.Option)
}

// Operation returns a call's name as it is fit for a label: a webhook's name loses its path.
func Operation(name string) string {
	operation, _, _ := strings.Cut(name, ":/")
	return text(operation)
}

// text keeps one string from making an exporter refuse a whole batch.
func text(s string) string { return strings.ToValidUTF8(s, "\ufffd") }

func (t *Tracer) startCall(ctx context.Context, name, key string) (context.Context, func(onceward.Event)) {
	ctx, span := t.tracer.Start(ctx, callName(ctx, name))
	if !span.IsRecording() {
		return ctx, nil
	}
	t.setKey(span, key)
	return ctx, func(e onceward.Event) {
		defer span.End()
		span.SetAttributes(attrOutcome.String(string(e.Kind)), attrAttempt.Int(e.Attempt))
		if refusal, ok := errors.AsType[*onceward.RefusedError](e.Err); ok && e.Kind == onceward.KindRefused {
			span.SetAttributes(attrReason.String(refusal.Code()))
		}
		if e.Err != nil {
			span.SetStatus(codes.Error, string(e.Kind))
		}
	}
}

func callName(ctx context.Context, name string) string {
	if !strings.HasPrefix(name, inside.StepPrefix) {
		return "onceward " + Operation(name)
	}
	switch step := tracing.StepFrom(ctx); {
	case step.Name == "": // the call that keeps further steps from running
		return "onceward abort"
	case step.IsUndo:
		return "onceward undo:" + text(step.Name)
	default:
		return "onceward step:" + text(step.Name)
	}
}

func (t *Tracer) setKey(span trace.Span, key string) {
	if t.withKeys {
		span.SetAttributes(attrKey.String(text(key)))
	}
}

func addEvent(ctx context.Context, e onceward.Event) {
	if !e.Kind.EndsCall() {
		trace.SpanFromContext(ctx).AddEvent("onceward." + string(e.Kind))
	}
}
