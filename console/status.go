package console

import (
	"context"
	"time"

	"github.com/onceward/onceward/internal/operator/host"
	"github.com/onceward/onceward/internal/operator/queue"
)

const (
	// statusWait is how long the status waits for new readings, before it makes do with old ones.
	statusWait = time.Second
	// staleAfter is the age past which a count is no longer taken for the present.
	staleAfter = 5 * time.Second
	// maxListed is the most outboxes, and the most flows, that the status counts.
	maxListed = 200
)

type statusView struct {
	User struct {
		Name     string `json:"name"`
		ReadOnly bool   `json:"read_only"`
	} `json:"user"`
	Store   storeView `json:"store"`
	InDoubt struct {
		Count *int `json:"count"`
		freshness
	} `json:"in_doubt"`
	Queues     []queueView `json:"queues"`
	Flows      []flowView  `json:"flows"`
	ListsStale bool        `json:"lists_stale"`
	Calls      *callsView  `json:"calls"`
}

type storeView struct {
	State      string   `json:"state"`
	AgeSeconds *float64 `json:"age_seconds"`
}

const storeOK, storeDown, storeUnwritable, storeUnknown = "ok", "down", "unwritable", "unknown"

// freshness goes with every count.
type freshness struct {
	AgeSeconds *float64 `json:"age_seconds"`
	Stale      bool     `json:"stale"`
}

type queueView struct {
	ID                   string     `json:"id"`
	Name                 string     `json:"name"`
	Kind                 queue.Kind `json:"kind"`
	Pending              *int       `json:"pending"`
	Failed               *int       `json:"failed"`
	OldestPendingSeconds float64    `json:"oldest_pending_seconds"`
	Bytes                int64      `json:"bytes"`
	UpstreamDown         bool       `json:"upstream_down"`
	ReadOnly             bool       `json:"read_only"`
	freshness
}

type flowView struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Pending *int   `json:"pending"`
	Parked  *int   `json:"parked"`
	freshness
}

type callsView struct {
	StepSeconds float64       `json:"step_seconds"`
	Samples     int           `json:"samples"`
	History     []host.Counts `json:"history"`
	Totals      host.Counts   `json:"totals"`
}

// storeState tries a write once the store has answered a read, since a full or read-only store refuses every new call.
func (m *monitor) storeState(ctx context.Context) storeView {
	reads := m.readState(ctx)
	if reads.State != storeOK {
		return reads
	}
	m.writes.refresh(time.Time{})
	switch w := m.writes.await(ctx); {
	case w.waiting >= probeWait:
		return storeView{storeUnwritable, new(0.0)}
	case w.failed:
		return storeView{storeUnwritable, new(seconds(time.Since(w.ended)))}
	case time.Since(w.ended) > writeRest+statusWait:
		return storeView{State: storeUnknown}
	default:
		return reads
	}
}

// readState asks for a probe. Finding the store down outdates the counts, so that they are taken again once it is back.
func (m *monitor) readState(ctx context.Context) storeView {
	m.probe.refresh(time.Time{})
	switch r := m.probe.await(ctx); {
	case r.waiting >= probeWait:
		m.outdate()
		return storeView{storeDown, new(0.0)}
	case r.failed:
		m.outdate()
		return storeView{storeDown, new(seconds(time.Since(r.ended)))}
	case time.Since(r.ended) > statusWait:
		m.outdate()
		return storeView{State: storeUnknown}
	default:
		return storeView{storeOK, new(seconds(time.Since(r.ended)))}
	}
}

func (r reading[T]) freshness(since time.Time) freshness {
	if r.began.IsZero() {
		return freshness{Stale: true}
	}
	age := time.Since(r.began)
	return freshness{new(seconds(age)), r.failed || age > staleAfter || !r.began.After(since)}
}

// count is nil until there has been a reading.
func (r reading[T]) count(n int) *int {
	if r.began.IsZero() {
		return nil
	}
	return &n
}

func (c *Console) status(ctx context.Context, r *request) (any, error) {
	// A client that leaves must not make the store look slow to the others.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), statusWait)
	defer cancel()
	m := c.monitor
	m.probe.refresh(time.Time{})
	m.doubts.refresh(m.since())
	m.names.refresh(m.since())

	// The queues get time of their own, since a journal can be counted while the store hangs.
	briefly, cancel := context.WithTimeout(ctx, statusWait*3/4)
	defer cancel()
	names := m.names.await(briefly)
	outboxes, flows := names.value.outboxes, names.value.flows
	queues := c.listQueues(outboxes[:min(len(outboxes), maxListed)])
	flowNames := flows[:min(len(flows), maxListed)]
	queueWatches := watchEach(m, m.queues, idsOf(queues), c.countEvents)
	flowWatches := watchEach(m, m.flows, flowNames, c.countRuns)

	v := statusView{Store: m.storeState(ctx), Queues: []queueView{}, Flows: []flowView{}, Calls: c.calls()}
	v.User.Name, v.User.ReadOnly = r.user.Name, r.user.ReadOnly
	doubts := m.doubts.await(ctx)
	v.InDoubt.Count, v.InDoubt.freshness = doubts.count(doubts.value), doubts.freshness(m.since())
	v.ListsStale = names.freshness(m.since()).Stale || max(len(outboxes), len(flows)) > maxListed
	for i, q := range queues {
		s := queueWatches[i].await(ctx)
		since := m.since()
		if q.Kind == queue.Journal { // which counts in memory, at once
			since = time.Time{}
		}
		v.Queues = append(v.Queues, queueView{
			ID: queueID(q), Name: q.Name, Kind: q.Kind, Pending: s.count(s.value.Pending), Failed: s.count(s.value.Failed),
			OldestPendingSeconds: seconds(s.value.OldestPending), Bytes: s.value.Bytes, UpstreamDown: s.value.UpstreamDown,
			ReadOnly: isProxys(q), freshness: s.freshness(since),
		})
	}
	for i, name := range flowNames {
		s := flowWatches[i].await(ctx)
		v.Flows = append(v.Flows, flowView{refOf(name), name, s.count(s.value.pending), s.count(s.value.parked), s.freshness(m.since())})
	}
	return v, nil
}

func (c *Console) calls() *callsView {
	if c.hooks.Calls == nil {
		return nil
	}
	calls := c.hooks.Calls()
	return &callsView{seconds(calls.Step), calls.Samples, append([]host.Counts{}, calls.History...), calls.Totals}
}

// countInDoubt is [host.InDoubt].
func (c *Console) countInDoubt() (count int, known bool) {
	ctx, cancel := context.WithTimeout(context.Background(), statusWait)
	defer cancel()
	m := c.monitor
	m.doubts.refresh(m.since())
	store, doubts := m.readState(ctx), m.doubts.await(ctx)
	return doubts.value, store.State == storeOK && !doubts.failed && !doubts.began.IsZero()
}
