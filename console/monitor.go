package console

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/internal/operator/queue"
	"github.com/onceward/onceward/outbox"
)

const (
	// probeWait is how long the store can take over one small read or write before that counts as failed.
	probeWait = 2 * time.Second
	// writeRest is the time between the writes that test the store.
	writeRest = 2 * time.Second
	// countWait ends a count that has hung.
	countWait = 5 * time.Minute
	// maxCounts is how many of the store's outboxes and flows are counted at once.
	maxCounts = 4
)

// A monitor holds the watches that the status is made from.
type monitor struct {
	console  *Console
	probe    *watch[struct{}]
	writes   *watch[struct{}]
	doubts   *watch[int]
	names    *watch[storeNames]
	counting chan struct{}

	mu       sync.Mutex // owns the rest
	queues   map[string]*watch[queue.Stats]
	flows    map[string]*watch[runCounts]
	outdated time.Time // a count that began before this may be wrong
}

// storeNames are those of the outboxes and flows that have something unfinished.
type storeNames struct{ outboxes, flows []string }

func newMonitor(c *Console) *monitor {
	m := &monitor{
		console: c, counting: make(chan struct{}, maxCounts),
		queues: map[string]*watch[queue.Stats]{}, flows: map[string]*watch[runCounts]{},
		probe: newWatch(c, "the store's state", probeWait, func(ctx context.Context) (struct{}, error) {
			_, err := c.guard.Get(ctx, "onceward.probe", "console")
			return struct{}{}, err
		}),
		writes: newWatch(c, "the store's readiness for writes", probeWait, func(ctx context.Context) (struct{}, error) {
			return struct{}{}, c.guard.Ready(ctx)
		}),
		doubts: newWatch(c, "the keys in doubt", countWait, func(ctx context.Context) (int, error) { return countDoubts(ctx, c.guard) }),
		names:  newWatch(c, "the outboxes and flows", storeWait, func(ctx context.Context) (storeNames, error) { return readNames(ctx, c.guard) }),
	}
	m.probe.steady, m.writes.steady = leastRest, writeRest
	return m
}

func newWatch[T any](c *Console, what string, limit time.Duration, read func(context.Context) (T, error)) *watch[T] {
	return &watch[T]{
		life: c.life,
		read: func(ctx context.Context) (T, error) {
			ctx, cancel := context.WithTimeout(ctx, limit)
			defer cancel()
			return read(ctx)
		},
		report: func(err error) { c.guard.Logger().Warn("console: a read failed", "of", what, "error", err) },
	}
}

func countDoubts(ctx context.Context, g *onceward.Guard) (n int, err error) {
	for e, err := range g.List(ctx, onceward.Query{Unfinished: true}) {
		if err != nil {
			return 0, err
		}
		if e.State == onceward.StateInDoubt {
			n++
		}
	}
	return n, nil
}

func readNames(ctx context.Context, g *onceward.Guard) (n storeNames, err error) {
	n.outboxes, err = outbox.Names(ctx, g)
	if errors.Is(err, outbox.ErrNoSQL) {
		return n, nil
	}
	if err == nil {
		n.flows, err = flow.Names(ctx, g)
	}
	return n, err
}

// outdate makes every count stale until it has been taken again, and ends its rest.
func (m *monitor) outdate() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.outdated = time.Now()
}

func (m *monitor) since() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.outdated
}

// inTurn keeps a store with many outboxes from losing its connections to their counts.
func (m *monitor) inTurn(ctx context.Context, count func() error) error {
	select {
	case m.counting <- struct{}{}:
		defer func() { <-m.counting }()
		return count()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// watchEach refreshes the watch of each id, which it makes if need be, and drops those of other ids.
func watchEach[T any](m *monitor, watches map[string]*watch[T], ids []string, read func(ctx context.Context, id string) (T, error)) []*watch[T] {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := maps.Clone(watches)
	clear(watches)
	list := make([]*watch[T], len(ids))
	for i, id := range ids {
		list[i] = before[id]
		if list[i] == nil {
			list[i] = newWatch(m.console, id, countWait, func(ctx context.Context) (T, error) { return read(ctx, id) })
		}
		watches[id] = list[i]
		list[i].refresh(m.outdated)
	}
	return list
}
