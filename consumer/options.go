package consumer

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/txqueue"
)

// An Option configures [New].
type Option interface{ apply(*config) }

// A Setting is an option of [New] or of [NewRepository].
type Setting func(*config)

func (s Setting) apply(c *config) { s(c) }

type option func(*config)

func (o option) apply(c *config) { o(c) }

const defaultTTL = 7 * 24 * time.Hour

type config struct {
	guard *onceward.Guard
	name  string

	ttl, wait       time.Duration
	policy          onceward.Policy
	eager           bool
	skipDuplicates  bool
	removeOnFailure bool
	inTx            bool
	isolation       sql.IsolationLevel
	anyID           bool
	content         any // func(M) []byte
	deadLetter      any // func(context.Context, M, error) error
	backoff         backoff.Policy
	grace           time.Duration

	claim []onceward.CallOption
}

func newConfig[O Option](g *onceward.Guard, name string, ttl time.Duration, opts []O) (*config, error) {
	c := &config{
		guard: g, name: name, ttl: ttl, policy: onceward.Rerun,
		eager: true, skipDuplicates: true, removeOnFailure: true,
		backoff: backoff.Policy{First: 500 * time.Millisecond, Cap: 30 * time.Second},
		grace:   20 * time.Second,
	}
	for _, opt := range opts {
		opt.apply(c)
	}
	if err := c.check(); err != nil {
		return nil, fmt.Errorf("consumer: %w", err)
	}
	c.claim = []onceward.CallOption{onceward.TTL(c.ttl), onceward.Wait(c.wait), onceward.OnDoubt(c.policy), inside.Calls.Resumable().(onceward.CallOption)}
	if c.policy == onceward.Rerun { // such doubt stops nothing, so nothing is lost with it
		c.claim = append(c.claim, onceward.ExpireDoubt(c.ttl))
	}
	if c.inTx {
		c.claim = append(c.claim, onceward.Isolation(c.isolation))
	}
	return c, nil
}

func (c *config) check() error {
	switch {
	case c.guard == nil:
		return errors.New("the Guard is nil")
	case c.name == "" || len(c.name) > onceward.MaxName:
		return fmt.Errorf("the name has %d bytes, and needs 1 to %d", len(c.name), onceward.MaxName)
	case c.backoff.First <= 0 || c.backoff.Cap < c.backoff.First:
		return fmt.Errorf("the backoff is from %v to %v, and must be above zero and not fall", c.backoff.First, c.backoff.Cap)
	case c.grace < 0:
		return fmt.Errorf("the grace is %v, and must not be negative", c.grace)
	case c.inTx && !c.guard.SupportsTx():
		return errors.New("InTx needs a store with transactions: SQLite, PostgreSQL or MySQL")
	case c.inTx && !c.eager:
		return errors.New("InTx claims the id first, so it cannot go with Eager(false)")
	case c.policy != onceward.Rerun && !c.eager:
		return errors.New("Eager(false) makes no claim that could show a crash, so it cannot go with OnDoubt")
	}
	return txqueue.CheckIsolation(c.isolation)
}

// TTL sets how long an id is remembered. Zero or less is for ever. The default is
// 7 days, and for ever in a [Repository].
func TTL(d time.Duration) Setting { return func(c *config) { c.ttl = d } }

// Wait sets how long a copy waits for a running message before it gets
// [onceward.ErrInProgress]. By default it does not wait.
func Wait(d time.Duration) Setting { return func(c *config) { c.wait = d } }

// OnDoubt sets what becomes of a message whose earlier handler crashed, panicked
// or timed out. The default is [onceward.Rerun]. A reconcile function says that it
// was handled with onceward.Happened(onceward.Encoded(nil)).
func OnDoubt(p onceward.Policy) Setting { return func(c *config) { c.policy = p } }

// Eager claims an id before its message is handled, by default. With false, the
// id is checked first and recorded on success, so copies that overlap all run.
func Eager(on bool) Setting { return func(c *config) { c.eager = on } }

// AnyID takes a blank id, or one such as "null", for a real one. See [ErrNoID].
func AnyID() Setting { return func(c *config) { c.anyID = true } }

// Fingerprint ties each id to a digest of what content returns, which must be the
// same for every copy of a message. Another message with that id fails for good with
// [onceward.ErrMismatch]. An id that was recorded with no digest matches any message.
// Use the raw body or json.Marshal: fmt prints a pointer's address, which differs in each copy.
// M must be the Consumer's type of message.
func Fingerprint[M any](content func(msg M) []byte) Option {
	return option(func(c *config) { c.content = content })
}

// SkipDuplicates keeps from the handler a message whose id is done, by default.
// With false, the handler gets it, outside any claim or transaction, and
// [IsDuplicate] tells it so. Whatever it returns, the id stays done.
func SkipDuplicates(on bool) Option { return option(func(c *config) { c.skipDuplicates = on }) }

// RemoveOnFailure frees the id of a message that failed, by default. With false,
// the id is kept and is not tried again: that message and its copies fail with one
// permanent error. A timeout or a crash is doubt, not failure: see [OnDoubt].
func RemoveOnFailure(on bool) Option { return option(func(c *config) { c.removeOnFailure = on }) }

// InTx runs the handler in a transaction of the Guard's SQL store, which it gets
// from sqlstore.TxFrom or pgxstore.TxFrom. The id and the handler's writes commit together,
// so each message is applied exactly once, through any crash.
func InTx() Option { return option(func(c *config) { c.inTx = true }) }

// Isolation is [InTx] at a level of isolation; see [onceward.Isolation].
// A message that meets a serialization failure is not recorded, and is tried again.
func Isolation(level sql.IsolationLevel) Option {
	return option(func(c *config) { c.inTx, c.isolation = true, level })
}

// DeadLetter sets where a message goes that failed for good, or has no id. If send
// returns nil the message is acknowledged, so it must be safe by then. M must be
// the Consumer's type of message.
func DeadLetter[M any](send func(ctx context.Context, msg M, cause error) error) Option {
	return option(func(c *config) { c.deadLetter = send })
}

// Backoff sets the longest delay before an adapter first brings a message back,
// which doubles up to limit. Each delay is at least half of that. The default is
// 500 ms to 30 s.
func Backoff(first, limit time.Duration) Option {
	return option(func(c *config) { c.backoff = backoff.Policy{First: first, Cap: limit} })
}

// Grace sets how long a handler may go on, once its adapter is told to stop,
// before its context is cancelled. The default is 20 seconds.
func Grace(d time.Duration) Option { return option(func(c *config) { c.grace = d }) }
