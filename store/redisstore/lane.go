package redisstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/onceward/onceward/internal/batch"
)

// defaultTimeout stands in if the client has no read timeout, so that a silent
// connection cannot hold a lane for ever.
const defaultTimeout = 5 * time.Second

// With several short pipelines, the server works on one while the callers of another do.
var pipelines = batch.Limits{Size: 32, Concurrent: 4}

// A lane carries the steps for one master, so that a master that is away holds
// up no other.
type lane struct {
	*config
	node    *redis.Client
	direct  *directness
	timeout time.Duration // of one round trip
	batches *batch.Batcher[*step]
}

func newLane(c *config, node *redis.Client, direct *directness) *lane {
	l := &lane{config: c, direct: direct, timeout: node.Options().ReadTimeout}
	if l.timeout <= 0 {
		l.timeout = defaultTimeout
	}
	l.timeout += c.replicaWait
	// The copy shares node's connections, and has options of its own.
	l.node = node.WithTimeout(l.timeout)
	l.node.Options().ContextTimeoutEnabled = true
	l.batches = batch.New(pipelines, l.send)
	return l
}

// run is do, and sends st again in another form if that is why it was not run. It
// returns the form that was sent last.
func (l *lane) run(ctx context.Context, st *step) (*step, error) {
	for {
		err := l.do(ctx, st)
		switch {
		case err == nil:
			return st, nil
		case !st.hasSource && redis.HasErrorPrefix(err, "NOSCRIPT "):
			st = st.withSource()
		case st.groupable && (errors.Is(err, errSendAlone) || errors.Is(err, errRerouted)):
			st = st.alone()
		default:
			return st, err
		}
	}
}

// do runs st, in a pipeline with others if there are any.
func (l *lane) do(ctx context.Context, st *step) error {
	deadline, ok := ctx.Deadline()
	if ctx.Done() == nil || ok && time.Until(deadline) <= l.timeout {
		return l.batches.Do(ctx, st)
	}
	// go-redis heeds a deadline but no cancellation. With no deadline near, it is
	// worth a goroutine to return in time; closing the batcher waits for it.
	result := make(chan error, 1)
	go func() { result <- l.batches.Do(ctx, st) }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// send runs steps in one round trip on one connection, which WAIT needs.
func (l *lane) send(ctx context.Context, steps []*step, errs []error) {
	share := len(steps) > 1 && l.direct.rely()
	if share {
		defer l.direct.release()
	}
	groups := groupSteps(ctx, steps, share)
	cmds := make([]redis.Cmder, len(groups), len(groups)+1)
	for i, g := range groups {
		cmds[i] = g.cmd
	}
	var wait *redis.IntCmd
	if l.replicas > 0 && slices.ContainsFunc(steps, func(st *step) bool { return st.script.writes }) {
		wait = redis.NewIntCmd(ctx, "wait", l.replicas, l.replicaWait.Milliseconds())
		cmds = append(cmds, wait)
	}

	var err error
	if len(cmds) == 1 {
		err = l.node.Process(ctx, cmds[0])
	} else {
		pipe := l.node.Pipeline()
		if err = pipe.BatchProcess(ctx, cmds...); err == nil {
			_, err = pipe.Exec(ctx)
		}
	}
	for _, g := range groups {
		g.take(steps, errs, err)
		if share && g.spansSlots() {
			l.direct.doubt()
		}
	}
	for i, st := range steps {
		if errs[i] == nil && wait != nil && wait.Val() < int64(l.replicas) && st.wrote() {
			errs[i] = l.unreplicated(wait)
		}
	}
}

// unreplicated wraps no cause, lest a refusal of WAIT pass for one of the write.
func (l *lane) unreplicated(wait *redis.IntCmd) error {
	if wait.Err() != nil {
		return fmt.Errorf("the master has the write, but WAIT failed: %s", wait.Err().Error())
	}
	return fmt.Errorf("the master has the write, but only %d of %d replicas confirmed it within %v", wait.Val(), l.replicas, l.replicaWait)
}
