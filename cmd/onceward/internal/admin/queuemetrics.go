package admin

import (
	"context"
	"math"

	"github.com/prometheus/client_golang/prometheus"
)

// The names say "journal" wherever requests wait, so that one set of alerts serves.
var (
	pendingGauge = prometheus.NewDesc("onceward_journal_pending", "Events that are yet to be done.", nil, nil)
	failedGauge  = prometheus.NewDesc("onceward_journal_failed", "Events that are kept as failed.", nil, nil)
	oldestGauge  = prometheus.NewDesc("onceward_journal_oldest_pending_seconds", "The age of the oldest pending event.", nil, nil)
	bytesGauge   = prometheus.NewDesc("onceward_journal_backlog_bytes", "The size of the pending and failed events.", nil, nil)
	deferredSum  = prometheus.NewDesc("onceward_deferred_total", "Requests that were deferred, or that the queue could not take.", []string{"outcome"}, nil)
)

// queueMetrics asks the Queue once for each scrape.
type queueMetrics struct{ queue Queue }

func (m queueMetrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{pendingGauge, failedGauge, oldestGauge, bytesGauge, deferredSum} {
		out <- desc
	}
}

func (m queueMetrics) Collect(out chan<- prometheus.Metric) {
	stats, err := m.queue.Stats(context.Background())
	gauge := func(desc *prometheus.Desc, value float64) {
		if err != nil {
			value = math.NaN()
		}
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value)
	}
	gauge(pendingGauge, float64(stats.Pending))
	gauge(failedGauge, float64(stats.Failed))
	gauge(oldestGauge, stats.OldestPending.Seconds())
	gauge(bytesGauge, float64(stats.Bytes))
	out <- prometheus.MustNewConstMetric(deferredSum, prometheus.CounterValue, float64(stats.Accepted), "accepted")
	out <- prometheus.MustNewConstMetric(deferredSum, prometheus.CounterValue, float64(stats.TurnedAway), "refused")
}
