package admin

import (
	"context"
	"errors"
	"math"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/operator/host"
)

// The chart has a sample for each step.
const (
	step    = 2 * time.Second
	samples = 90
)

var charted = [...]onceward.Kind{onceward.KindRan, onceward.KindReplayed, onceward.KindRefused}

type counts = [len(charted)]int64

// A Meter counts what a Guard does.
type Meter struct {
	calls, refusals, events *prometheus.CounterVec
	durations               *prometheus.HistogramVec
	totals                  [len(charted)]atomic.Int64

	mu      sync.Mutex
	history []counts // of each step, oldest first; under mu
}

// NewMeter returns a Meter with all counts at zero.
func NewMeter() *Meter {
	counter := func(name, help, label string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	}
	m := &Meter{
		calls:    counter("onceward_calls_total", "Calls, by how they ended.", "outcome"),
		refusals: counter("onceward_refusals_total", "Calls that neither ran nor were replayed.", "reason"),
		events:   counter("onceward_key_events_total", "What else happened to keys.", "kind"),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "onceward_call_duration_seconds", Help: "The time of a call, waiting included.",
			Buckets: []float64{.001, .005, .025, .1, .25, 1, 2.5, 10, 30, 60},
		}, []string{"outcome"}),
	}
	// A series that starts at 1 shows no increase, and the first doubt must be noticed.
	for _, kind := range append(charted[:], onceward.KindReleased, onceward.KindInDoubt, onceward.KindUnguarded) {
		m.calls.WithLabelValues(string(kind))
	}
	for _, kind := range []onceward.Kind{onceward.KindLeaseLost, onceward.KindRecordDelayed, onceward.KindRecordLost} {
		m.events.WithLabelValues(string(kind))
	}
	for _, reason := range []error{onceward.ErrInProgress, onceward.ErrInDoubt, onceward.ErrMismatch, onceward.ErrUnavailable, onceward.ErrDamaged} {
		m.refusals.WithLabelValues((&onceward.RefusedError{Reason: reason}).Code())
	}
	return m
}

// Observe is for [onceward.Observe].
func (m *Meter) Observe(_ context.Context, e onceward.Event) {
	if !e.Kind.EndsCall() {
		m.events.WithLabelValues(string(e.Kind)).Inc()
		return
	}
	m.calls.WithLabelValues(string(e.Kind)).Inc()
	m.durations.WithLabelValues(string(e.Kind)).Observe(e.Duration.Seconds())
	if refusal, ok := errors.AsType[*onceward.RefusedError](e.Err); ok && e.Kind == onceward.KindRefused {
		m.refusals.WithLabelValues(refusal.Code()).Inc()
	}
	if i := slices.Index(charted[:], e.Kind); i >= 0 {
		m.totals[i].Add(1)
	}
}

func (m *Meter) total() (c counts) {
	for i := range c {
		c[i] = m.totals[i].Load()
	}
	return c
}

func (m *Meter) sample(ctx context.Context) {
	ticker := time.NewTicker(step)
	defer ticker.Stop()
	for last := m.total(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now := m.total()
		for i := range last {
			last[i] = now[i] - last[i]
		}
		m.mu.Lock()
		m.history = append(m.history[max(len(m.history)+1-samples, 0):], last)
		m.mu.Unlock()
		last = now
	}
}

func (m *Meter) chart() host.Calls {
	m.mu.Lock()
	defer m.mu.Unlock()
	return host.Calls{Step: step, Samples: samples, History: append([]counts{}, m.history...), Totals: m.total()}
}

// inDoubt is the console's count, or NaN while that is unknown.
func (s *server) inDoubt() float64 {
	if count, known := host.InDoubt(s.console); known {
		return float64(count)
	}
	return math.NaN()
}

func (s *server) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "onceward_keys_in_doubt", Help: "Keys in the whole store that are in doubt."}, s.inDoubt))
	if m := s.Meter; m != nil {
		registry.MustRegister(m.calls, m.refusals, m.events, m.durations)
	}
	if s.Queue != nil {
		registry.MustRegister(queueMetrics{s.Queue})
	}
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}
