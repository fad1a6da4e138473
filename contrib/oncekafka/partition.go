package oncekafka

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onceward/onceward/consumer"
)

// A partition handles its records in order, on a goroutine of its own.
type partition struct {
	place
	client   *kgo.Client
	consumer *consumer.Consumer[*kgo.Record]
	stop     context.CancelFunc
	stopped  chan struct{}
	added    chan struct{}

	mu      sync.Mutex // owns the rest
	waiting []*kgo.Record
	paused  bool
}

// A partition's fetches pause once more than this is waiting.
const (
	aheadRecords = 500
	aheadBytes   = 1 << 20
)

func (p place) only() map[string][]int32 { return map[string][]int32{p.topic: {p.partition}} }

func startPartition(ctx context.Context, client *kgo.Client, c *consumer.Consumer[*kgo.Record], at place) *partition {
	p := &partition{place: at, client: client, consumer: c, stopped: make(chan struct{}), added: make(chan struct{}, 1)}
	ctx, p.stop = context.WithCancel(ctx)
	go p.run(ctx)
	return p
}

// add never waits, so that the other partitions go on.
func (p *partition) add(records []*kgo.Record) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = append(p.waiting, records...)
	if !p.paused && (len(p.waiting) > aheadRecords || size(p.waiting) > aheadBytes) {
		p.paused = true
		p.client.PauseFetchPartitions(p.only())
	}
	select {
	case p.added <- struct{}{}:
	default:
	}
}

func size(records []*kgo.Record) (bytes int) {
	for _, r := range records {
		bytes += len(r.Key) + len(r.Value)
		for _, h := range r.Headers {
			bytes += len(h.Key) + len(h.Value)
		}
	}
	return bytes
}

func (p *partition) take() (records []*kgo.Record) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.paused {
		p.client.ResumeFetchPartitions(p.only())
	}
	records, p.waiting, p.paused = p.waiting, nil, false
	return records
}

func (p *partition) run(ctx context.Context) {
	defer close(p.stopped)
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.added:
		}
		for _, r := range p.take() {
			if !p.finish(ctx, r) {
				return
			}
			p.client.MarkCommitRecords(r)
		}
	}
}

// finish tries a record until it is done, or reports false once ctx has ended.
func (p *partition) finish(ctx context.Context, r *kgo.Record) bool {
	for attempt := 1; ctx.Err() == nil; attempt++ {
		ack, delay := p.consumer.Deliver(ctx, r, attempt)
		if ack {
			return true
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
	return false
}
