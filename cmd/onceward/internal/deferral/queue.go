// Package deferral lets the proxy accept requests while its upstream is down. They
// wait in a journal, and are delivered through the Guard.
package deferral

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/admit"
	"github.com/onceward/onceward/internal/prefix"
	"github.com/onceward/onceward/internal/seal"
	"github.com/onceward/onceward/journal"
)

// Config describes a Queue.
type Config struct {
	// Dir is the journal's folder, and Options are for it.
	Dir     string
	Options []journal.Option
	// Prefixes are the paths whose requests may be deferred.
	Prefixes []string
	Upstream *url.URL
	// TTL is how long the Guard remembers a request, or zero for ever.
	TTL time.Duration
	// Reruns says that the proxy sends a request again when its key is in doubt.
	Reruns bool
	// Keys encrypt journaled requests, unless nil.
	Keys seal.Ring
}

// A Queue is a handler in front of the proxy's.
type Queue struct {
	Config
	guard                *onceward.Guard
	proxy                http.Handler
	journal              *journal.Journal[[]byte]
	upstream             *watch
	accepted, turnedAway atomic.Int64
	readBacks            chan struct{} // has an item for each that is under way

	loaded   chan struct{} // closed once the maps below have what the journal holds
	stop     context.CancelFunc
	watching sync.WaitGroup

	mu      sync.Mutex // owns the rest
	pending map[Call]*ticket
	failed  map[string]Failure   // by the event's id
	failing map[Call][]string    // the ids of those that each call has
	vouched map[string]time.Time // when an operator last said that the event is safe to send
	stopped bool                 // no delivery may start
	sending int                  // the deliveries that have started, and not ended
}

// Open opens the journal, and starts to deliver its requests to proxy.
func Open(ctx context.Context, g *onceward.Guard, proxy http.Handler, c Config) (*Queue, error) {
	q := &Queue{
		Config: c, guard: g, proxy: proxy, upstream: newWatch(c.Upstream), loaded: make(chan struct{}), readBacks: make(chan struct{}, maxReadBacks),
		pending: map[Call]*ticket{}, failed: map[string]Failure{}, failing: map[Call][]string{}, vouched: map[string]time.Time{},
	}
	q.Prefixes = nil
	for _, p := range c.Prefixes {
		q.Prefixes = append(q.Prefixes, prefix.Clean(p))
	}
	var err error
	q.journal, err = journal.Open(ctx, c.Dir, q.deliver, append([]journal.Option{
		journal.Logger(g.Logger()), journal.IndexPending(), journal.Backoff(250*time.Millisecond, 5*time.Second),
		// The middleware limits both the size of a request and the time for its answer.
		journal.MaxEvent(256 << 20), journal.Timeout(24 * time.Hour),
	}, c.Options...)...)
	if err != nil {
		return nil, err
	}
	if err := q.load(ctx); err != nil {
		return nil, errors.Join(err, q.journal.Close())
	}
	close(q.loaded)
	ctx, q.stop = context.WithCancel(context.WithoutCancel(ctx))
	q.watching.Go(func() { q.watchFailed(ctx) })
	return q, nil
}

func (q *Queue) load(ctx context.Context) error {
	for e, err := range q.journal.List(ctx) {
		if err != nil {
			return err
		}
		// Going on would fail each such request, for what is most likely a missing key.
		r, err := decode(e.ID, e.Data, q.Keys)
		if err != nil {
			return fmt.Errorf("the journal in %q has an event, %q, that cannot be read: %w", q.Dir, e.ID, err)
		}
		if e.State == journal.StateFailed {
			q.keep(newFailure(e.ID, r, e.Reason))
		} else {
			q.hold(r.Call, e.ID, r.fingerprint)
		}
	}
	return nil
}

func (q *Queue) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	q.proxy.ServeHTTP(w, r.WithContext(admit.With(r.Context(), &arrival{queue: q})))
}

// Stats returns the journal's counts.
func (q *Queue) Stats() journal.Stats { return q.journal.Stats() }

// Ready returns nil if the journal's disk can take a request.
func (q *Queue) Ready(ctx context.Context) error { return q.journal.Ready(ctx) }

// Accepted counts the requests that this Queue has journaled.
func (q *Queue) Accepted() int64 { return q.accepted.Load() }

// TurnedAway counts those that it could not journal.
func (q *Queue) TurnedAway() int64 { return q.turnedAway.Load() }

// Pending returns up to limit pending calls whose key starts with keyPrefix.
func (q *Queue) Pending(keyPrefix string, limit int) (calls []Call) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for c := range q.pending {
		if len(calls) < limit && strings.HasPrefix(c.Key, keyPrefix) {
			calls = append(calls, c)
		}
	}
	return calls
}

// StopDelivering lets no further delivery start. Requests are still accepted.
func (q *Queue) StopDelivering() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stopped = true
}

// lastClose is how long an idle journal has to close once the time for a stop is over.
const lastClose = 5 * time.Second

// Shutdown lets the deliveries under way finish, until ctx ends, and closes the
// journal. It can be called again.
func (q *Queue) Shutdown(ctx context.Context) error {
	q.StopDelivering()
	q.stop()
	q.watching.Wait()
	closed := make(chan error, 1)
	go func() { closed <- q.journal.Close() }()
	select {
	case err := <-closed:
		return err
	case <-ctx.Done():
	}
	q.mu.Lock()
	sending := q.sending
	q.mu.Unlock()
	if sending > 0 {
		return fmt.Errorf("deliveries were cut short: %w", ctx.Err())
	}
	select { // something else used up the time
	case err := <-closed:
		return err
	case <-time.After(lastClose):
		return fmt.Errorf("the journal did not close: %w", ctx.Err())
	}
}
