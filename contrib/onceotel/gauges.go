package onceotel

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/journal"
)

// WatchDoubt reports how many keys in the Guard's store are in doubt. Each collection
// lists the unfinished keys, so use it in one process of those that share a store.
func WatchDoubt(g *onceward.Guard, opts ...Option) (metric.Registration, error) {
	meter := newConfig(opts).meters.Meter(scope)
	gauge, err := meter.Int64ObservableGauge("onceward.keys.in_doubt", metric.WithDescription("Keys in the whole store that are in doubt."))
	if err != nil {
		return nil, err
	}
	return meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		var count int64
		for e, err := range g.List(ctx, onceward.Query{Unfinished: true}) {
			if err != nil {
				return err
			}
			if e.State == onceward.StateInDoubt {
				count++
			}
		}
		o.ObserveInt64(gauge, count)
		return nil
	}, gauge)
}

// WatchJournal reports a Journal's counts, under a name of your choice.
func WatchJournal[E any](name string, j *journal.Journal[E], opts ...Option) (metric.Registration, error) {
	meter := newConfig(opts).meters.Meter(scope)
	var errs error
	gauge := func(name, unit, description string) metric.Float64ObservableGauge {
		g, err := meter.Float64ObservableGauge("onceward.journal."+name, metric.WithUnit(unit), metric.WithDescription(description))
		errs = errors.Join(errs, err)
		return g
	}
	pending, failed := gauge("pending", "", "Events that are yet to be done."), gauge("failed", "", "Events that are kept as failed.")
	oldest := gauge("oldest_pending", "s", "The age of the oldest pending event.")
	backlog := gauge("backlog", "By", "The size of the pending and failed events.")
	if errs != nil {
		return nil, errs
	}
	labels := metric.WithAttributes(attribute.String("name", name))
	return meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		stats := j.Stats()
		o.ObserveFloat64(pending, float64(stats.Pending), labels)
		o.ObserveFloat64(failed, float64(stats.Failed), labels)
		o.ObserveFloat64(oldest, stats.OldestPending.Seconds(), labels)
		o.ObserveFloat64(backlog, float64(stats.Bytes), labels)
		return nil
	}, pending, failed, oldest, backlog)
}
