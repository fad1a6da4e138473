// Package onceprom reports an outbox to Prometheus.
package onceprom

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/onceward/onceward/outbox"
)

// longestCount is half of the time that Prometheus gives a scrape by default.
const longestCount = 5 * time.Second

type collector struct {
	stats                                func(context.Context) (outbox.Stats, error)
	up, pending, failed, oldest, backlog *prometheus.Desc
}

// Outbox returns a collector of an outbox's counts, under a name of your choice. They cover all
// replicas, and each scrape reads every event's row, so use it in one process of those that share a store.
//
// If they cannot be read within 5 seconds, they are left out, onceward_outbox_up is 0, and a
// warning goes to [slog.Default]. The rest of the scrape succeeds.
func Outbox[E any](name string, box *outbox.Outbox[E]) prometheus.Collector {
	gauge := func(suffix, help string) *prometheus.Desc {
		return prometheus.NewDesc("onceward_outbox_"+suffix, help, nil, prometheus.Labels{"name": name})
	}
	return &collector{
		stats:   box.Stats,
		up:      gauge("up", "1 if the outbox's events could be counted, and otherwise 0."),
		pending: gauge("pending", "Events that are yet to be done."),
		failed:  gauge("failed", "Events that are kept as failed."),
		oldest:  gauge("oldest_pending_seconds", "The age of the oldest pending event."),
		backlog: gauge("backlog_bytes", "The size of the pending and failed events."),
	}
}

func (c *collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{c.up, c.pending, c.failed, c.oldest, c.backlog} {
		descs <- desc
	}
}

func (c *collector) Collect(metrics chan<- prometheus.Metric) {
	report := func(desc *prometheus.Desc, value float64) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value)
	}
	ctx, cancel := context.WithTimeout(context.Background(), longestCount)
	defer cancel()
	stats, err := c.stats(ctx)
	if err != nil { // as an invalid metric, it would fail the scrape of all the application's metrics
		slog.WarnContext(ctx, "onceprom: the events of an outbox could not be counted", "error", err)
		report(c.up, 0)
		return
	}
	report(c.up, 1)
	report(c.pending, float64(stats.Pending))
	report(c.failed, float64(stats.Failed))
	report(c.oldest, stats.OldestPending.Seconds())
	report(c.backlog, float64(stats.Bytes))
}
