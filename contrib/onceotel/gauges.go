package onceotel

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/journal"
	"github.com/onceward/onceward/outbox"
)

// WatchDoubt reports how many keys in the Guard's store are in doubt. Each collection
// lists the unfinished keys, so use it in one process of those that share a store.
//
// While the store cannot be read, the gauge has no value, and a warning is logged.
func WatchDoubt(g *onceward.Guard, opts ...Option) (metric.Registration, error) {
	meter := newConfig(opts).meters.Meter(scope)
	gauge, err := meter.Int64ObservableGauge("onceward.keys.in_doubt", metric.WithDescription("Keys in the whole store that are in doubt."))
	if err != nil {
		return nil, err
	}
	return meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		count, err := countDoubt(ctx, g)
		if err != nil { // returned, it would stop the export of all the application's metrics
			g.Logger().WarnContext(ctx, "onceotel: the keys in doubt could not be counted", "error", err)
			return nil
		}
		o.ObserveInt64(gauge, count)
		return nil
	}, gauge)
}

func countDoubt(ctx context.Context, g *onceward.Guard) (count int64, err error) {
	err = readStore(ctx, func(ctx context.Context) error {
		for e, err := range g.List(ctx, onceward.Query{Unfinished: true}) {
			if err != nil {
				return err
			}
			if e.State == onceward.StateInDoubt {
				count++
			}
		}
		return nil
	})
	return count, err
}

// readStore takes at most half of the collection's time, since one that overruns exports nothing.
func readStore(ctx context.Context, read func(context.Context) error) (err error) {
	defer func() { // the SDK's goroutine would not survive it
		if p := recover(); p != nil {
			err = fmt.Errorf("the store panicked: %v", p)
		}
	}()
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	return read(ctx)
}

// WatchJournal reports a Journal's counts, under a name of your choice.
func WatchJournal[E any](name string, j *journal.Journal[E], opts ...Option) (metric.Registration, error) {
	return watchEvents("journal", name, opts, func(context.Context) (counts, bool) {
		s := j.Stats()
		return counts{s.Pending, s.Failed, s.OldestPending, s.Bytes}, true
	})
}

// longestCount bounds a collection that has no deadline, as that of a Prometheus exporter.
const longestCount = 5 * time.Second

// WatchOutbox reports an outbox's counts, under a name of your choice. They cover all replicas,
// and each collection reads every event's row, so use it in one process of those that share a store.
//
// If they cannot be read within 5 seconds, the gauges have no value, and the error goes to [otel.Handle].
func WatchOutbox[E any](name string, box *outbox.Outbox[E], opts ...Option) (metric.Registration, error) {
	return watchEvents("outbox", name, opts, func(ctx context.Context) (counts, bool) {
		var s outbox.Stats
		err := readStore(ctx, func(ctx context.Context) (err error) {
			ctx, cancel := context.WithTimeout(ctx, longestCount)
			defer cancel()
			s, err = box.Stats(ctx)
			return err
		})
		if err != nil { // returned, it would stop the export of all the application's metrics
			otel.Handle(fmt.Errorf("onceotel: %w", err))
		}
		return counts{s.Pending, s.Failed, s.OldestPending, s.Bytes}, err == nil
	})
}

// counts are those of a Journal or an outbox.
type counts struct {
	pending, failed int
	oldest          time.Duration
	bytes           int64
}

func watchEvents(kind, name string, opts []Option, read func(context.Context) (c counts, known bool)) (metric.Registration, error) {
	meter := newConfig(opts).meters.Meter(scope)
	var errs error
	gauge := func(name, unit, description string) metric.Float64ObservableGauge {
		g, err := meter.Float64ObservableGauge("onceward."+kind+"."+name, metric.WithUnit(unit), metric.WithDescription(description))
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
	return meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		if c, known := read(ctx); known {
			o.ObserveFloat64(pending, float64(c.pending), labels)
			o.ObserveFloat64(failed, float64(c.failed), labels)
			o.ObserveFloat64(oldest, c.oldest.Seconds(), labels)
			o.ObserveFloat64(backlog, float64(c.bytes), labels)
		}
		return nil
	}, pending, failed, oldest, backlog)
}
