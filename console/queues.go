package console

import (
	"context"
	"slices"
	"strings"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/internal/eventtable"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/operator/host"
	"github.com/onceward/onceward/internal/operator/queue"
	"github.com/onceward/onceward/outbox"
)

var errNoQueue = notFound("There is no such queue. The status lists their ids.")

func queueID(q queue.Named) string { return string(q.Kind) + "-" + refOf(q.Name) }

func idsOf(queues []queue.Named) (ids []string) {
	for _, q := range queues {
		ids = append(ids, queueID(q))
	}
	return ids
}

// isProxys reports whether q is a proxy's outbox, seen without the proxy, whose rules a change would bypass.
func isProxys(q queue.Named) bool {
	return q.Kind == queue.Outbox && strings.HasPrefix(q.Name, host.DeferredPrefix)
}

// givenQueues are those that are not found in the store.
func (c *Console) givenQueues() []queue.Named {
	if c.hooks.Queues == nil {
		return slices.Clone(c.journals)
	}
	return slices.Concat(c.hooks.Queues(), c.journals)
}

// listQueues does not open the outboxes, and so leaves their Queue nil.
func (c *Console) listQueues(outboxes []string) []queue.Named {
	queues := c.givenQueues()
	for _, name := range outboxes {
		if q := (queue.Named{Kind: queue.Outbox, Name: name}); c.hooks.Queues == nil || !isProxys(q) {
			queues = append(queues, q)
		}
	}
	return queues
}

// withQueue calls fn with the queue of an id. An outbox that has no events is there, and empty.
func (c *Console) withQueue(ctx context.Context, id string, fn func(queue.Named) error) error {
	for _, q := range c.givenQueues() {
		if queueID(q) == id {
			return fn(q)
		}
	}
	ref, isOutbox := strings.CutPrefix(id, string(queue.Outbox)+"-")
	name, ok := parseRef(ref)
	if !isOutbox || !ok || len(name) > onceward.MaxName || strings.HasPrefix(name, inside.FlowPrefix) {
		return errNoQueue
	}
	return c.withOutbox(ctx, name, errNoQueue, func(q queue.Queue) error {
		return fn(queue.Named{Queue: q, Kind: queue.Outbox, Name: name})
	})
}

// needTables returns absent if the store has no tables for outboxes and flows, which opening one would create.
func (c *Console) needTables(ctx context.Context, absent error) error {
	db := database.Of(inside.SettingsOf(c.guard).Store)
	if db == nil {
		return absent
	}
	exists, err := eventtable.Exists(ctx, db)
	if err == nil && !exists {
		return absent
	}
	return err
}

// withOutbox opens an outbox, or that of a flow, for as long as fn runs.
func (c *Console) withOutbox(ctx context.Context, name string, absent error, fn func(queue.Queue) error) error {
	ctx, cancel := context.WithTimeout(ctx, storeWait)
	defer cancel()
	if err := c.needTables(ctx, absent); err != nil {
		return err
	}
	box, err := outbox.Open[[]byte](ctx, c.guard, name, nil, outbox.Paused(), inside.ForFlows.(outbox.Option))
	if err != nil {
		return err
	}
	defer func() { _ = box.Close() }() // it is paused, and so has no attempt to cut short
	return fn(queue.Of(box))
}

func (c *Console) countEvents(ctx context.Context, id string) (stats queue.Stats, err error) {
	count := func() error {
		return c.withQueue(ctx, id, func(q queue.Named) (err error) {
			stats, err = q.Stats(ctx)
			return err
		})
	}
	if slices.Contains(idsOf(c.givenQueues()), id) {
		err = count()
	} else {
		err = c.monitor.inTurn(ctx, count)
	}
	return stats, err
}
