// Package tracing is what queues and flows know of traces. It needs no OpenTelemetry:
// package spans has the one Tracer.
package tracing

import (
	"context"

	"github.com/onceward/onceward/internal/wire"
)

// A Tracer makes the spans that are not those of calls. Its methods do not panic.
type Tracer interface {
	// Origin returns the trace context of ctx, or the zero Origin.
	Origin(ctx context.Context) Origin
	// StartAttempt starts a trace whose root links to the attempt's origin. Call end once.
	StartAttempt(ctx context.Context, a Attempt) (_ context.Context, end func(Outcome))
}

// MaxState is the longest tracestate that is stored, and the least that W3C asks to be passed on.
const MaxState = 512

// The headers in which the proxy's journal keeps an Origin. No client may set them, and no upstream gets them.
const (
	ParentHeader = "Onceward-Traceparent"
	StateHeader  = "Onceward-Tracestate"
)

// An Origin is the trace context of whoever posted an event.
type Origin struct {
	Parent string // a W3C traceparent, or empty for no origin
	State  string // a W3C tracestate of up to MaxState bytes
}

// Append adds the stored form, which is two strings of package wire.
func (o Origin) Append(b []byte) []byte {
	return wire.AppendString(wire.AppendString(b, o.Parent), o.State)
}

// ReadOrigin reads what Append wrote.
func ReadOrigin(r *wire.Reader) Origin { return Origin{Parent: r.Text(), State: r.Text()} }

// An Attempt is one try at a stored event.
type Attempt struct {
	// Queue names the span, as in "outbox:emails" or "flow:checkout".
	Queue string
	// ID is the event's. It is as private as a call's key.
	ID     string
	Number int
	Origin Origin
}

// An Outcome is how an attempt ended.
type Outcome string

// The outcomes. All but Done are errors.
const (
	Done    Outcome = "done"
	Later   Outcome = "later"    // it will be tried again
	Failed  Outcome = "failed"   // it is kept for an operator
	GivenUp Outcome = "given-up" // a failure handler has finished it
)

// A Step says which part of a flow a call is.
type Step struct {
	Name   string
	IsUndo bool
}

type stepKey struct{}

// WithStep returns the context for the call of a step.
func WithStep(ctx context.Context, s Step) context.Context {
	return context.WithValue(ctx, stepKey{}, s)
}

// StepFrom returns the innermost step that ctx belongs to, or the zero Step.
func StepFrom(ctx context.Context) Step {
	s, _ := ctx.Value(stepKey{}).(Step)
	return s
}
