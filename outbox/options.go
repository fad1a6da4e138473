package outbox

import (
	"context"
	"fmt"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/backoff"
)

// An Option configures [Open].
type Option interface{ applyOpen(*config) }

type option func(*config)

func (o option) applyOpen(c *config) { o(c) }

type config struct {
	codec       onceward.Codec
	backoff     backoff.Policy
	workers     int
	timeout     time.Duration
	maxAttempts int
	maxEvent    int
	allowLossy  bool
	paused      bool
	forFlows    bool
	onFailure   any // func(context.Context, E, error) error
}

const (
	largestEvent = 256 << 20
	mostWorkers  = 10_000
)

func newConfig(opts []Option) *config {
	c := &config{
		backoff:  backoff.Policy{First: 500 * time.Millisecond, Cap: 30 * time.Second},
		workers:  16,
		timeout:  30 * time.Second,
		maxEvent: onceward.MaxResult,
	}
	for _, opt := range opts {
		opt.applyOpen(c)
	}
	return c
}

func (c *config) check() error {
	switch {
	case c.maxEvent <= 0 || c.maxEvent > largestEvent:
		return fmt.Errorf("the event limit is %d bytes, and must be 1 to 256 MiB", c.maxEvent)
	case c.backoff.First <= 0 || c.backoff.Cap < c.backoff.First:
		return fmt.Errorf("the backoff is from %v to %v, and must be above zero and not fall", c.backoff.First, c.backoff.Cap)
	case c.workers <= 0 || c.workers > mostWorkers:
		return fmt.Errorf("there are %d workers, and must be 1 to %d", c.workers, mostWorkers)
	case c.timeout <= 0:
		return fmt.Errorf("the timeout is %v, and must be above zero", c.timeout)
	}
	return nil
}

// Encoding sets the codec of events. By default a []byte is kept as it is, and
// any other type as JSON.
func Encoding(codec onceward.Codec) Option { return option(func(c *config) { c.codec = codec }) }

// AllowLossy accepts an event that decodes to something else than was posted, such as
// a large integer in an any, which JSON rounds. By default that is [ErrLossy].
func AllowLossy() Option { return option(func(c *config) { c.allowLossy = true }) }

// Backoff sets the longest delay before an event's first retry, which doubles up
// to limit. Each delay is at least half of that. The default is 500 ms to 30 s.
func Backoff(first, limit time.Duration) Option {
	return option(func(c *config) { c.backoff = backoff.Policy{First: first, Cap: limit} })
}

// Workers sets how many attempts this replica runs at once. The default is 16.
func Workers(n int) Option { return option(func(c *config) { c.workers = n }) }

// Timeout sets the deadline of each attempt. The default is 30 seconds.
func Timeout(d time.Duration) Option { return option(func(c *config) { c.timeout = d }) }

// MaxAttempts fails an event after n attempts. Zero or less, the default, is no
// limit. An attempt that Close or a lost lease cuts short is never the last.
func MaxAttempts(n int) Option { return option(func(c *config) { c.maxAttempts = n }) }

// MaxEvent sets the largest encoded event, up to 256 MiB. The default is 15 MiB.
func MaxEvent(bytes int) Option { return option(func(c *config) { c.maxEvent = bytes }) }

// Paused opens the outbox to post, list, retry and discard, and attempts nothing.
// Other replicas still do.
func Paused() Option { return option(func(c *config) { c.paused = true }) }

// OnFailure sets the handler of an event that failed for good: by a permanent
// error, a panic, or MaxAttempts. If it returns nil the event is finished, and
// otherwise it is kept as failed. E must be the outbox's type of event.
//
// An event that no longer decodes, or that kills the process, is kept as failed
// without it.
func OnFailure[E any](handle func(ctx context.Context, event E, cause error) error) Option {
	return option(func(c *config) { c.onFailure = handle })
}
