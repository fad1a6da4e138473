package outbox

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/internal/eventtable"
)

var errTakenOver = fmt.Errorf("%w: the event has passed to another attempt", onceward.ErrLeaseLost)

// A claim is an event that this replica holds, from its claiming until its outcome is recorded.
type claim struct {
	eventtable.Claim
	queue eventtable.State // that it was taken from

	ctx     context.Context // ends when the lease is lost, or attempts are cancelled
	lose    context.CancelCauseFunc
	ended   chan struct{} // closed once it is no longer held
	earlier chan struct{} // that of a lost claim of the same event, whose attempt may still run here

	until time.Time // how long the lease can be relied on; under leases.mu
	lapse *time.Timer
}

func rowsOf(claims []*claim) []eventtable.Claim {
	rows := make([]eventtable.Claim, len(claims))
	for i, cl := range claims {
		rows[i] = cl.Claim
	}
	return rows
}

// leases renews a replica's claims, all in one statement.
type leases struct {
	*storage
	cancel   context.CancelFunc
	renewing sync.WaitGroup

	mu   sync.Mutex
	held map[int64]*claim // by row; under mu
}

func newLeases(s *storage) *leases {
	return &leases{storage: s, held: map[int64]*claim{}, cancel: func() {}}
}

func (l *leases) start(ctx context.Context) {
	ctx, l.cancel = context.WithCancel(ctx)
	l.renewing.Go(func() {
		lease := l.settings.Lease
		for pause := lease / 3; backoff.Sleep(ctx, pause); {
			began := time.Now()
			if l.renew(ctx) == nil {
				pause = lease/3 - time.Since(began)
			} else {
				pause = min(lease/20, time.Second)
			}
		}
	})
}

func (l *leases) stop() {
	l.cancel()
	l.renewing.Wait()
}

// reliableUntil counts from before a write was sent and keeps a tenth in hand, so an
// attempt is told before the database can show anyone a lapsed lease.
func (l *leases) reliableUntil(sent time.Time) time.Time {
	return sent.Add(l.settings.Lease - l.settings.Lease/10)
}

func (l *leases) add(ctx context.Context, rows []eventtable.Claim, queue eventtable.State, sent time.Time) []*claim {
	l.mu.Lock()
	defer l.mu.Unlock()
	claims := make([]*claim, len(rows))
	for i, row := range rows {
		cl := &claim{Claim: row, queue: queue, ended: make(chan struct{}), until: l.reliableUntil(sent)}
		cl.ctx, cl.lose = context.WithCancelCause(ctx)
		cl.lapse = time.AfterFunc(time.Until(cl.until), func() { cl.lose(onceward.ErrLeaseLost) })
		if lost := l.held[row.Seq]; lost != nil {
			lost.lose(errTakenOver)
			cl.earlier = lost.ended
		}
		l.held[row.Seq], claims[i] = cl, cl
	}
	return claims
}

func (l *leases) remove(cl *claim) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held[cl.Seq] == cl {
		delete(l.held, cl.Seq)
	}
	cl.lapse.Stop()
	cl.lose(nil)
	close(cl.ended)
}

func (l *leases) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.held)
}

// holds asks the clock, since a process that has just been resumed may not have run its timers.
func (l *leases) holds(cl *claim) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return cl.ctx.Err() == nil && time.Now().Before(cl.until)
}

// renew goes on for a claim whose context has ended: while its attempt runs, no other should.
func (l *leases) renew(ctx context.Context) error {
	l.mu.Lock()
	all := slices.Collect(maps.Values(l.held))
	l.mu.Unlock()
	for claims := range slices.Chunk(all, 2*mostClaimed) {
		// One stalled try must leave time for another.
		ctx, cancel := context.WithTimeout(ctx, min(l.settings.Lease/3, l.settings.StoreTimeout))
		sent := time.Now()
		kept, err := l.table.Renew(ctx, rowsOf(claims), l.settings.Lease)
		cancel()
		if err != nil {
			return err
		}
		l.extend(claims, kept, l.reliableUntil(sent))
	}
	return nil
}

// extend takes the rows that were kept in the order of their claims.
func (l *leases) extend(claims []*claim, kept []eventtable.Claim, until time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, cl := range claims {
		if len(kept) == 0 || kept[0].Seq != cl.Seq {
			cl.lose(errTakenOver)
			continue
		}
		kept = kept[1:]
		if cl.ctx.Err() == nil {
			cl.until = until
			cl.lapse.Reset(time.Until(until))
		}
	}
}
