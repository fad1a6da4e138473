package onceotel_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/contrib/onceotel"
	"github.com/onceward/onceward/journal"
	"github.com/onceward/onceward/store/memstore"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func collect(t *testing.T, reader metric.Reader) (lines []string) {
	var all metricdata.ResourceMetrics
	if err := reader.Collect(t.Context(), &all); err != nil {
		t.Fatal(err)
	}
	for _, m := range all.ScopeMetrics[0].Metrics {
		add := func(labels attribute.Set, value any) {
			lines = append(lines, fmt.Sprintf("%s{%s} %v", m.Name, labels.Encoded(attribute.DefaultEncoder()), value))
		}
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, p := range data.DataPoints {
				add(p.Attributes, p.Value)
			}
		case metricdata.Gauge[int64]:
			add(data.DataPoints[0].Attributes, data.DataPoints[0].Value)
		case metricdata.Gauge[float64]:
			add(data.DataPoints[0].Attributes, data.DataPoints[0].Value)
		case metricdata.Histogram[float64]:
			for _, p := range data.DataPoints {
				add(p.Attributes, p.Sum)
			}
		}
	}
	return lines
}

func TestMetricsAndSpansHaveNoKeyOrPath(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, spans := metric.NewManualReader(), tracetest.NewSpanRecorder()
		tracers := trace.NewTracerProvider(trace.WithSpanProcessor(spans))
		opts := []onceotel.Option{onceotel.MeterProvider(metric.NewMeterProvider(metric.WithReader(reader))), onceotel.TracerProvider(tracers)}
		g := must(onceward.New(memstore.New(), onceward.Logger(nil), must(onceotel.Observe(opts...))))
		j := must(journal.Open(t.Context(), t.TempDir(), func(context.Context, int) error { return nil }, journal.Paused()))
		defer j.Close()
		must(onceotel.WatchDoubt(g, opts...))
		must(onceotel.WatchJournal("events", j, opts...))
		must(j.Post(t.Context(), 1))

		ctx, parent := tracers.Tracer("test").Start(t.Context(), "request")
		for _, key := range []string{"secret-1", "secret-1", "secret-2", "secret-2"} {
			_, _ = onceward.Do(ctx, g, "http:/secret", key, func(context.Context) (int, error) {
				time.Sleep(time.Second)
				return 1, map[string]error{"secret-2": onceward.InDoubt(errors.New("secret"))}[key]
			})
		}

		got := collect(t, reader)
		for _, want := range []string{
			"onceward.calls{name=http,outcome=ran} 1", "onceward.calls{name=http,outcome=replayed} 1",
			"onceward.refusals{name=http,reason=in-doubt} 1", "onceward.call.duration{name=http,outcome=in-doubt} 1",
			"onceward.keys.in_doubt{} 1", "onceward.journal.pending{name=events} 1", "onceward.journal.oldest_pending{name=events} 2",
		} {
			if !slices.Contains(got, want) {
				t.Errorf("want %s in %q", want, got)
			}
		}
		ended := spans.Ended()
		for i, span := range ended {
			got = append(got, fmt.Sprint(span.Name(), span.Attributes(), span.Status(), span.Events()))
			took := span.EndTime().Sub(span.StartTime())
			if !span.Parent().Equal(parent.SpanContext()) || (took == time.Second) != (i%2 == 0) || (span.Status().Code == codes.Error) != (i >= 2) {
				t.Errorf("span %d took %v: %s", i, took, got[len(got)-1])
			}
		}
		if len(ended) != 4 || strings.Contains(fmt.Sprint(got), "secret") {
			t.Errorf("%d spans, and %q", len(ended), got)
		}
	})
}

// A downStore answers a listing with what fault returns.
type downStore struct {
	onceward.Store
	fault func(context.Context) error
}

func (s downStore) List(ctx context.Context, _ onceward.Query, _ string) ([]onceward.Record, string, error) {
	return nil, "", s.fault(ctx)
}

func TestOtherMetricsGoOnWhileTheStoreIsDown(t *testing.T) {
	for _, fault := range []func(context.Context) error{
		func(context.Context) error { return errors.New("connection refused") },
		func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
		func(context.Context) error { panic("a bug") },
	} {
		synctest.Test(t, func(t *testing.T) {
			reader := metric.NewManualReader()
			meters := metric.NewMeterProvider(metric.WithReader(reader))
			must(meters.Meter("shop").Int64Counter("orders")).Add(t.Context(), 1)
			var log strings.Builder
			g := must(onceward.New(downStore{memstore.New(), fault}, onceward.Logger(slog.New(slog.NewTextHandler(&log, nil)))))
			must(onceotel.WatchDoubt(g, onceotel.MeterProvider(meters)))

			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			var all metricdata.ResourceMetrics
			if err := reader.Collect(ctx, &all); err != nil || len(all.ScopeMetrics) != 1 || all.ScopeMetrics[0].Metrics[0].Name != "orders" {
				t.Errorf("got %v and %v, want the application's metric alone", err, all.ScopeMetrics)
			}
			if !strings.Contains(log.String(), "could not be counted") {
				t.Errorf("the log has %q", log.String())
			}
		})
	}
}
