package onceotel_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/contrib/onceotel"
	"github.com/onceward/onceward/outbox"
	"github.com/onceward/onceward/store/sqlitestore"
)

func TestOutboxGaugesHaveNoValueWhileItCannotBeRead(t *testing.T) {
	var handled error
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { handled = err }))
	store := must(sqlitestore.Open(t.Context(), filepath.Join(t.TempDir(), "app.db")))
	defer store.Close()
	g := must(onceward.New(store, onceward.Logger(nil)))
	box := must(outbox.Open(t.Context(), g, "mail", func(context.Context, int) error { return onceward.Permanent(errors.New("refused")) }))
	defer box.Close()
	must(box.Post(t.Context(), 1))
	if err := box.Drain(t.Context()); err != nil {
		t.Fatal(err)
	}
	must(box.Post(t.Context(), 2, outbox.After(time.Hour)))
	must(box.Post(t.Context(), 3, outbox.After(time.Hour)))

	reader := metric.NewManualReader()
	meters := metric.NewMeterProvider(metric.WithReader(reader))
	must(meters.Meter("github.com/onceward/onceward/contrib/onceotel").Int64Counter("other")).Add(t.Context(), 1)
	must(onceotel.WatchOutbox("mail", box, onceotel.MeterProvider(meters)))
	got := collect(t, reader)
	for _, want := range []string{
		"onceward.outbox.pending{name=mail} 2", "onceward.outbox.failed{name=mail} 1", "onceward.outbox.oldest_pending{name=mail} ",
		fmt.Sprint("onceward.outbox.backlog{name=mail} ", must(box.Stats(t.Context())).Bytes),
	} {
		if !slices.ContainsFunc(got, func(line string) bool { return strings.HasPrefix(line, want) }) {
			t.Errorf("want %s in %q", want, got)
		}
	}

	must(store.DB().ExecContext(t.Context(), "DROP TABLE onceward_records_outbox"))
	if got := collect(t, reader); !slices.Equal(got, []string{"other{} 1"}) || !strings.Contains(fmt.Sprint(handled), "no such table") {
		t.Errorf("got %q and %v, want only the other metric, and an error", got, handled)
	}
}
