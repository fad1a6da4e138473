package deferral

import (
	"context"
	"maps"
	"net/http"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/tracing"
)

// withOrigin returns a copy of r for a journal, whose format has no place for a trace context but
// among the headers. What a client sent under those names goes, even with tracing off, since a
// later start may trace. Its own traceparent stays, as a fingerprint or a signature may cover it.
func (r *request) withOrigin(o tracing.Origin) *request {
	stored := *r
	stored.header = http.Header{}
	maps.Copy(stored.header, r.header)
	stored.header.Del(tracing.ParentHeader)
	stored.header.Del(tracing.StateHeader)
	if o.Parent != "" {
		stored.header.Set(tracing.ParentHeader, o.Parent)
		stored.header.Set(tracing.StateHeader, o.State)
	}
	return &stored
}

// origin is the client's trace context, if r was accepted with tracing off.
func (r *request) origin() tracing.Origin {
	if parent := r.header.Get(tracing.ParentHeader); parent != "" {
		return tracing.Origin{Parent: parent, State: r.header.Get(tracing.StateHeader)}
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
