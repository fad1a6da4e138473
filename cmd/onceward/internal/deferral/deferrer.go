// Package deferral lets the proxy accept requests while its upstream is down, and keep
// webhooks' deliveries in an inbox. Both wait in a queue, which is a journal or the store's
// outbox, and are delivered through the Guard.
package deferral

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/internal/seal"
)

// Config describes a Deferrer.
type Config struct {
	// Dir is the folder of a journal, and Keys encrypt the requests in it, unless nil.
	Dir  string
	Keys seal.Ring
	// Name is the API's. With no Dir, requests wait in the Guard's store, in an outbox
	// that all replicas with this name share.
	Name string
	// MaxBacklog is how many bytes the pending and failed requests may take.
	MaxBacklog int64
	// Backoff spaces a request's attempts. The default is 250 ms to 5 s.
	Backoff backoff.Policy
	// Router is asked anew for each request, and for each attempt to deliver one.
	Router Router
}

// shared reports whether other replicas have the same queue.
func (c Config) shared() bool { return c.Dir == "" }

// queueName is the name by which the command line and the audit trail know the queue.
func (c Config) queueName() string {
	if c.shared() {
		return boxName(c.Name)
	}
	if dir, err := filepath.Abs(c.Dir); err == nil {
		return dir
	}
	return c.Dir
}

// A Deferrer puts requests in one queue, and delivers them.
type Deferrer struct {
	config Config
	guard  *onceward.Guard
	queue  queue
	served atomic.Pointer[[]served] // only ever added to, by one goroutine at a time
	routes atomic.Pointer[[]*Route] // those that use the queue now

	accepted, turnedAway atomic.Int64
	forgotten            atomic.Pointer[map[string]bool] // ids, as the last review found them

	stopReviews context.CancelFunc
	reviewing   sync.WaitGroup

	mu      sync.Mutex // owns stopped, and orders additions to sending before it
	stopped bool       // no delivery may start
	sending sync.WaitGroup

	closing      sync.Once
	idle, closed chan struct{} // closed once no delivery runs, and once the queue is closed too
	closeErr     error
}

// Open opens the queue, and starts to deliver its requests. routes are those that the Router has now.
func Open(ctx context.Context, g *onceward.Guard, c Config, routes ...*Route) (*Deferrer, error) {
	c.Backoff = cmp.Or(c.Backoff, backoff.Policy{First: 250 * time.Millisecond, Cap: 5 * time.Second})
	d := &Deferrer{config: c, guard: g, idle: make(chan struct{}), closed: make(chan struct{})}
	d.forgotten.Store(new(map[string]bool))
	d.served.Store(new([]served))
	d.serve(routes)
	var err error
	if c.shared() {
		d.queue, err = openOutbox(ctx, g, c, d.deliver, d.ageLimit)
	} else {
		d.queue, err = openJournal(ctx, g, c, d.deliver)
	}
	if err != nil {
		return nil, err
	}
	ctx, d.stopReviews = context.WithCancel(context.WithoutCancel(ctx))
	d.reviewing.Go(func() { d.keepReviewing(ctx) })
	return d, nil
}

// Serve passes a client's request to its route's proxy, or defers it.
func (d *Deferrer) Serve(w http.ResponseWriter, r *http.Request, route *Route) {
	route.Proxy.ServeThrough(w, r, &arrival{Deferrer: d, route: route})
}

// Stats are the counts of a Deferrer and its queue.
type Stats struct {
	Backlog
	// Accepted counts the requests that this process has queued, and TurnedAway those that it could not.
	Accepted, TurnedAway int64
}

// Stats returns the last counts that are known, even with an error.
func (d *Deferrer) Stats(ctx context.Context) (Stats, error) {
	backlog, err := d.queue.backlog(ctx)
	return Stats{backlog, d.accepted.Load(), d.turnedAway.Load()}, err
}

// Ready returns nil unless the queue has a disk of its own, which cannot take a request.
func (d *Deferrer) Ready(ctx context.Context) error { return d.queue.ready(ctx) }

// A Waiting is a pending request.
type Waiting struct {
	Call
	Attempts int
	// Last says why the last attempt failed, and Next when another is due, where the queue knows.
	Last string
	Next time.Time
}

// Pending returns up to limit pending calls whose key starts with keyPrefix.
func (d *Deferrer) Pending(ctx context.Context, keyPrefix string, limit int) (calls []Waiting, err error) {
	for e, err := range d.queue.list(ctx, pending, keyPrefix) {
		if err != nil || len(calls) == limit {
			return calls, err
		}
		calls = append(calls, Waiting{e.Call, e.attempts, e.last, e.next})
	}
	return calls, nil
}

// startSending reports whether a delivery may start. If so, it must call sending.Done.
func (d *Deferrer) startSending() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.stopped {
		d.sending.Add(1)
	}
	return !d.stopped
}

// StopDelivering lets no further delivery start. Requests are still accepted.
func (d *Deferrer) StopDelivering() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stopped = true
}

const (
	// Once the time for a stop is over, deliveries have lastCall to show that they have
	// ended, and the queue then has lastClose to close. Something else may have used the time up.
	lastCall  = 100 * time.Millisecond
	lastClose = 5 * time.Second
)

// Shutdown lets the deliveries under way finish, until ctx ends, and closes the
// queue. It can be called again.
func (d *Deferrer) Shutdown(ctx context.Context) error {
	d.StopDelivering()
	d.stopReviews()
	d.reviewing.Wait()
	d.closing.Do(func() { go d.closeWhenIdle() })
	if !await(ctx, d.idle, lastCall) {
		return fmt.Errorf("deliveries were cut short: %w", ctx.Err())
	}
	if !await(ctx, d.closed, lastClose) {
		return fmt.Errorf("the queue did not close: %w", ctx.Err())
	}
	return d.closeErr
}

func (d *Deferrer) closeWhenIdle() {
	d.sending.Wait()
	close(d.idle)
	d.closeErr = d.queue.close()
	close(d.closed)
}

// await reports whether done is closed by the end of ctx, or within grace after it.
func await(ctx context.Context, done <-chan struct{}, grace time.Duration) bool {
	select {
	case <-done:
		return true
	case <-ctx.Done():
	}
	select {
	case <-done:
		return true
	case <-time.After(grace):
		return false
	}
}
