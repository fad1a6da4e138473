package deferral

import (
	"context"
	"maps"
	"net/http"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/tracing"
)

// An outbox keeps the trace context of an event's poster itself. A journal's format has no place
// for one, so it goes among the request's headers. The client's own traceparent stays as it
// is, since a fingerprint or a signature may cover it.
const originParent, originState = "Onceward-Traceparent", "Onceward-Tracestate"

// withOrigin returns a copy of r to store.
func (r *request) withOrigin(o tracing.Origin) *request {
	stored := *r
	stored.header = http.Header{}
	maps.Copy(stored.header, r.header)
	stored.header.Set(originParent, o.Parent)
	stored.header.Set(originState, o.State)
	return &stored
}

// origin is the client's trace context, if r was accepted with tracing off.
func (r *request) origin() tracing.Origin {
	if parent := r.header.Get(originParent); parent != "" {
		return tracing.Origin{Parent: parent, State: r.header.Get(originState)}
	}
	return tracing.Origin{Parent: r.header.Get("Traceparent"), State: r.header.Get("Tracestate")}
}

// traced gives each of a journal's attempts the span that an outbox would.
func traced(tracer tracing.Tracer, deliver deliverFunc) deliverFunc {
	if tracer == nil {
		return deliver
	}
	return func(ctx context.Context, r *request) error {
		ctx, end := tracer.StartAttempt(ctx, tracing.Attempt{Queue: "journal", Number: r.attempt, Origin: r.origin()})
		outcome := tracing.Later
		defer func() { end(outcome) }()
		err := deliver(ctx, r)
		if err == nil {
			outcome = tracing.Done
		} else if onceward.IsPermanent(err) {
			outcome = tracing.Failed
		}
		return err
	}
}
