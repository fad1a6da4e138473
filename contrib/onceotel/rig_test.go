package onceotel_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/contrib/onceotel"
	"github.com/onceward/onceward/store/sqlitestore"
)

// A process shares only its database's file and its exporter with others.
type process struct {
	store  *sqlitestore.Store
	guard  *onceward.Guard
	tracer trace.Tracer
}

func startProcess(t *testing.T, file string, exporter sdk.SpanExporter, opts ...onceward.Option) process {
	store := must(sqlitestore.Open(t.Context(), file))
	t.Cleanup(func() { store.Close() })
	provider := sdk.NewTracerProvider(sdk.WithSyncer(exporter))
	opts = append(opts, onceward.Logger(nil), must(onceotel.Observe(onceotel.TracerProvider(provider))))
	return process{store, must(onceward.New(store, opts...)), provider.Tracer("shop")}
}

// work stands for code with a span of its own.
func (p process) work(ctx context.Context, name string) {
	_, span := p.tracer.Start(ctx, name)
	span.End()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantTree draws each span under its parent. The root of a trace is drawn under the span
// that it links to, after that span's children and behind an arrow.
func wantTree(t *testing.T, exporter *tracetest.InMemoryExporter, want string) {
	t.Helper()
	spans := exporter.GetSpans()
	slices.SortStableFunc(spans, func(a, b tracetest.SpanStub) int { return a.StartTime.Compare(b.StartTime) })
	same := func(a, b trace.SpanContext) bool { return a.TraceID() == b.TraceID() && a.SpanID() == b.SpanID() }
	var lines []string
	var draw func(above trace.SpanContext, indent string)
	draw = func(above trace.SpanContext, indent string) {
		for _, s := range spans {
			if len(s.Links) == 0 && same(s.Parent, above) {
				lines = append(lines, indent+describe(s))
				draw(s.SpanContext, indent+"  ")
			}
		}
		for _, s := range spans {
			if len(s.Links) == 1 && !s.Parent.IsValid() && same(s.Links[0].SpanContext, above) {
				lines = append(lines, indent+"<- "+describe(s))
				draw(s.SpanContext, indent+"     ")
			}
		}
	}
	draw(trace.SpanContext{}, "")
	if got := strings.Join(lines, "\n"); got != strings.TrimSpace(want) || len(lines) != len(spans) {
		t.Errorf("%d of %d spans are in the tree\n%s\nwhich should be%s", len(lines), len(spans), got, want)
	}
}

func describe(s tracetest.SpanStub) string {
	var facts []string
	for _, a := range s.Attributes {
		facts = append(facts, fmt.Sprint(strings.TrimPrefix(string(a.Key), "onceward."), "=", a.Value.AsInterface()))
	}
	slices.Sort(facts)
	for _, e := range s.Events {
		facts = append(facts, e.Name)
	}
	if s.Status.Code == codes.Error {
		facts = append(facts, "ERROR")
	}
	return strings.Join(append([]string{s.Name}, facts...), " ")
}
