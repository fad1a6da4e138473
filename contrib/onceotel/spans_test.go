package onceotel_test

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/baggage"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/consumer"
	"github.com/onceward/onceward/outbox"
)

func TestTheWorkNestsUnderEachKindOfCall(t *testing.T) {
	exporter := tracetest.NewInMemoryExporter()
	p := startProcess(t, filepath.Join(t.TempDir(), "app.db"), exporter)
	work := func(fail error) func(context.Context) (int, error) {
		return func(ctx context.Context) (int, error) {
			p.work(ctx, "work")
			return 1, fail
		}
	}
	_, _ = onceward.Do(t.Context(), p.guard, "do", "k", work(onceward.InDoubt(errors.New("no answer"))))
	_, _ = onceward.Do(t.Context(), p.guard, "do", "k", work(nil))
	must(onceward.Do(t.Context(), p.guard, "do", "k", work(nil), onceward.OnDoubt(onceward.Rerun)))
	_, _ = onceward.Do(t.Context(), p.guard, "tx", "k", work(errors.New("no stock")), onceward.InTx())
	must(onceward.Do(t.Context(), p.guard, "tx", "k", work(nil), onceward.InTx()))

	call := must(p.guard.Begin(t.Context(), "begin", "k"))
	must(onceward.Do(call.Context(), p.guard, "inner", "k", work(nil)))
	check(t, call.Complete(nil))

	messages := must(consumer.New(p.guard, "messages", strings.ToLower, func(ctx context.Context, _ string) error {
		p.work(ctx, "work")
		return nil
	}))
	check(t, messages.Handle(t.Context(), "message-1"))
	wantTree(t, exporter, `
onceward do attempt=1 outcome=in-doubt ERROR
  work
onceward do attempt=0 outcome=refused reason=in-doubt ERROR
onceward do attempt=2 outcome=ran onceward.taken-over
  work
onceward tx attempt=1 outcome=released ERROR
  work
onceward tx attempt=1 outcome=ran
  work
onceward begin attempt=1 outcome=ran
  onceward inner attempt=1 outcome=ran
    work
onceward messages attempt=1 outcome=ran
  work
`)
}

func TestEachAttemptSaysHowItEnded(t *testing.T) {
	exporter := tracetest.NewInMemoryExporter()
	p := startProcess(t, filepath.Join(t.TempDir(), "app.db"), exporter, onceward.Encrypt(make([]byte, 32)))
	ctx, span := p.tracer.Start(t.Context(), "start")
	box := must(outbox.Open(ctx, p.guard, "mail", func(context.Context, bool) error { return errors.New("down") },
		outbox.MaxAttempts(2), outbox.Backoff(time.Millisecond, time.Millisecond),
		outbox.OnFailure(func(ctx context.Context, handled bool, cause error) error {
			p.work(ctx, "alert")
			return map[bool]error{false: cause}[handled]
		})))
	must(box.Post(ctx, true))
	check(t, box.Drain(ctx))
	must(box.Post(t.Context(), false)) // from no span
	check(t, errors.Join(box.Drain(ctx), box.Close()))
	span.End()
	wantTree(t, exporter, `
start
  <- onceward outbox:mail attempt=1 outcome=later ERROR
  <- onceward outbox:mail attempt=2 outcome=given-up ERROR
       alert
onceward outbox:mail attempt=1 outcome=later ERROR
onceward outbox:mail attempt=2 outcome=failed ERROR
  alert
`)
}

func TestOnlyABoundedTraceContextIsStored(t *testing.T) {
	exporter := tracetest.NewInMemoryExporter()
	p := startProcess(t, filepath.Join(t.TempDir(), "app.db"), exporter)
	fits := "a=" + strings.Repeat("x", 254) + ",b=" + strings.Repeat("x", 253) // 512 bytes
	poster := trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}, TraceFlags: trace.FlagsSampled, Remote: true,
		TraceState: must(trace.ParseTraceState(fits + ",c=x")),
	})
	ctx := baggage.ContextWithBaggage(trace.ContextWithSpanContext(t.Context(), poster), must(baggage.Parse("user=secret")))
	stored := func(g *onceward.Guard, id string) (data []byte) {
		box := must(outbox.Open[int](ctx, g, "mail", nil, outbox.Paused()))
		defer box.Close()
		must(box.Post(ctx, 7, outbox.ID(id)))
		check(t, p.store.DB().QueryRow("SELECT data FROM onceward_records_outbox ORDER BY seq DESC").Scan(&data))
		return data
	}
	if data := stored(must(onceward.New(p.store)), "untraced"); string(data) != "\x01\x007" {
		t.Errorf("a Guard that is not traced stored %q", data)
	}
	if data := stored(p.guard, "traced"); bytes.Contains(data, []byte("secret")) || len(data) != len("\x01\x007")+570 {
		t.Errorf("a traced Guard stored %d bytes: %q", len(data), data)
	}

	box := must(outbox.Open(t.Context(), p.guard, "mail", func(context.Context, int) error { return nil }))
	check(t, errors.Join(box.Drain(ctx), box.Close()))
	var links []sdk.Link
	for _, span := range exporter.GetSpans() {
		links = append(links, span.Links...)
	}
	if len(links) != 1 || !links[0].SpanContext.Equal(poster.WithTraceState(must(trace.ParseTraceState(fits)))) {
		t.Errorf("the links are %+v", links)
	}
}

type brokenExporter struct{ sdk.SpanExporter }

func (brokenExporter) ExportSpans(context.Context, []sdk.ReadOnlySpan) error { panic("a bug") }

func TestATracerThatPanicsFailsNoFlowOrEvent(t *testing.T) {
	var reported atomic.Int64
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(error) { reported.Add(1) }))
	p := startProcess(t, filepath.Join(t.TempDir(), "shop.db"), brokenExporter{})
	p.tracer = noop.Tracer{} // for the shop's own spans
	s := openShop(t, p, func(context.Context) error { return nil })
	must(s.checkout.Run(t.Context(), "order-1", "tea"))
	s.finish(t)
	if stats := must(s.receipts.Stats(t.Context())); stats.Failed != 0 || reported.Load() != 2 {
		t.Errorf("%d events failed, and %d of 2 attempts reported the panic", stats.Failed, reported.Load())
	}
}
