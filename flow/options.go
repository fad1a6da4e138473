package flow

import (
	"fmt"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/outbox"
)

// An Option configures [Open].
type Option func(*config)

type config struct {
	ttl, timeout time.Duration
	paused       bool
	ofOutbox     []outbox.Option
}

func newConfig(opts []Option) *config {
	c := &config{timeout: 5 * time.Minute}
	Workers(64)(c)
	for _, opt := range opts {
		opt(c)
	}
	return c
}

func (c *config) check() error {
	if c.timeout <= 0 {
		return fmt.Errorf("the timeout is %v, and must be above zero", c.timeout)
	}
	return nil
}

func (c *config) outboxOptions() []outbox.Option {
	const never = 365 * 24 * time.Hour // a deadline for the whole attempt would fall in the middle of some step
	return append(c.ofOutbox, inside.ForFlows.(outbox.Option), outbox.Timeout(never))
}

// TTL sets how long a run is remembered after it has ended. Its key can then be used again.
// Zero or less, the default, is for ever.
func TTL(d time.Duration) Option { return func(c *config) { c.ttl = d } }

// Backoff sets the longest delay before a run is first tried again, which doubles up to
// limit. A parked run is looked at just as often. The default is 500 ms to 30 s.
func Backoff(first, limit time.Duration) Option {
	return func(c *config) { c.ofOutbox = append(c.ofOutbox, outbox.Backoff(first, limit)) }
}

// Timeout sets the deadline of each step and each undo. The default is five minutes.
func Timeout(d time.Duration) Option { return func(c *config) { c.timeout = d } }

// Workers sets how many runs this replica resumes, or takes from [Flow.Start], at once.
// The default is 64. A new run of [Flow.Run] needs no worker.
func Workers(n int) Option {
	return func(c *config) { c.ofOutbox = append(c.ofOutbox, outbox.Workers(n)) }
}

// Paused opens the flow to start, inspect and operate, and runs nothing. Other replicas still do.
// A tool that lacks the flow's types can open it with json.RawMessage for both, but not start it.
func Paused() Option {
	return func(c *config) { c.paused, c.ofOutbox = true, append(c.ofOutbox, outbox.Paused()) }
}

// A StepOption configures a [Step] or an [Undo].
type StepOption func(*stepConfig)

type stepConfig struct {
	policy onceward.Policy
	inTx   bool
	undo   *undoConfig
}

func newStepConfig(opts []StepOption) (c stepConfig) {
	for _, opt := range opts {
		opt(&c)
	}
	return c
}

// OnDoubt sets what becomes of a step or an undo that may or may not have happened. Under
// [onceward.Hold], the default, the run is parked until an operator resolves it. Another
// policy is applied when the run is next tried.
func OnDoubt(p onceward.Policy) StepOption { return func(c *stepConfig) { c.policy = p } }

// InTx runs a step or an undo in a transaction of the store, as [onceward.InTx] does. Its writes
// then happen exactly once, and it is never in doubt. It must have no other effect. It gets
// the transaction from sqlstore.TxFrom or pgxstore.TxFrom.
func InTx() StepOption { return func(c *stepConfig) { c.inTx = true } }
