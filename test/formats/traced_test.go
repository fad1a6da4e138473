package formats

import (
	"context"
	"errors"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/contrib/onceotel"
	"github.com/onceward/onceward/outbox"
)

func TestTracedEventsOpenWithTheirLinks(t *testing.T) {
	openSpecimens(t, "testdata/traced1", []specimen{{"sqlite", writeTraced, readTraced}})
}

func poster(t *testing.T) trace.SpanContext {
	state, err := trace.ParseTraceState("shop=tea,bank=7")
	check(t, err)
	return trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID{1, 15: 2}, SpanID: trace.SpanID{3, 7: 4}, TraceFlags: trace.FlagsSampled, TraceState: state, Remote: true,
	})
}

// linkFollower puts a span's link in its place, so that the work can see it.
type linkFollower struct{ noop.TracerProvider }

func (linkFollower) Tracer(string, ...trace.TracerOption) trace.Tracer { return followingTracer{} }

type followingTracer struct{ noop.Tracer }

func (followingTracer) Start(ctx context.Context, _ string, opts ...trace.SpanStartOption) (context.Context, trace.Span) {
	config := trace.NewSpanStartConfig(opts...)
	for _, link := range config.Links() {
		ctx = trace.ContextWithSpanContext(ctx, link.SpanContext)
	}
	return ctx, trace.SpanFromContext(ctx)
}

func openTraced(t *testing.T, store onceward.Store, name string, process func(context.Context, event) error, opts ...outbox.Option) *outbox.Outbox[event] {
	observe, err := onceotel.Observe(onceotel.TracerProvider(linkFollower{}))
	check(t, err)
	settings := []onceward.Option{observe}
	if name == "encrypted" {
		settings = append(settings, onceward.Encrypt(encryptionKey))
	}
	g, err := onceward.New(store, settings...)
	check(t, err)
	box, err := outbox.Open(t.Context(), g, name, process, opts...)
	check(t, err)
	return box
}

func writeTraced(t *testing.T, dir string) {
	store := openSQLiteOutboxes(t, dir)
	for _, name := range outboxNames {
		box := openTraced(t, store, name, nil, outbox.Paused())
		_, err := box.Post(trace.ContextWithSpanContext(t.Context(), poster(t)), event{name, "tea"}, outbox.ID("traced"))
		check(t, errors.Join(err, box.Close()))
	}
	save(t, dir, listingFile, outboxes{t: t, store: store}.list())
	check(t, store.Close())
}

func readTraced(t *testing.T, dir string) {
	store := openSQLiteOutboxes(t, dir)
	stored := outboxes{t, store, store.DB(), `X'%x'`}
	checkListing(t, dir, stored.list()) // by a Guard that is not traced
	for _, name := range outboxNames {
		stored.age(name, time.Until(time.UnixMilli(stored.number("SELECT max(posted) FROM "+outboxTable)))+time.Minute)
		var got event
		var link trace.SpanContext
		box := openTraced(t, store, name, func(ctx context.Context, e event) error {
			got, link = e, trace.SpanContextFromContext(ctx)
			return nil
		})
		check(t, errors.Join(box.Drain(t.Context()), box.Close()))
		if got != (event{name, "tea"}) || !link.Equal(poster(t)) {
			t.Errorf("%s delivered %+v, with a link to %+v", name, got, link)
		}
	}
}
