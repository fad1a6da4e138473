package redisstore

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/onceward/onceward/internal/batch"
)

// sentOnce is a command that go-redis does not retry. After a retry, a refusal
// would say nothing about the first copy, and a Delete could deny its own work.
type sentOnce struct{ *redis.Cmd }

func (sentOnce) NoRetry() bool { return true }

func (st *step) newCmd(ctx context.Context) sentOnce {
	return sentOnce{redis.NewCmd(ctx, st.command...)}
}

// outcome returns cmd's reply, or why there is none. No script answers nil,
// so a reply stands whatever befell the rest of its round trip.
func (cmd sentOnce) outcome(roundTrip error) (any, error) {
	switch {
	case cmd.Val() != nil:
		return cmd.Val(), nil
	case cmd.Err() != nil:
		return nil, cmd.Err()
	default: // a hook dropped it; the error may be another command's, so it proves nothing
		return nil, fmt.Errorf("no reply (%s)", fmt.Sprint(roundTrip))
	}
}

// take keeps the step's reply, or returns its error.
func (st *step) take(reply any, err error) error {
	if err != nil && redis.HasErrorPrefix(err, "WRONGTYPE") {
		reply, err = err, nil // not a string, so none of ours: it decodes as damaged
	}
	st.reply = reply
	return err
}

// isReply reports whether err came from the server, and not from the way there.
func isReply(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

// refusals are the replies with which a server turns a command down unrun. Any
// other could come from a proxy that lost the answer.
var refusals = []string{
	"ASK ", "BUSY ", "CLUSTERDOWN ", "LOADING ", "MASTERDOWN ", "MISCONF ", "MOVED ", "NOAUTH ", "NOPERM ",
	"NOREPLICAS ", "NOSCRIPT ", "OOM ", "READONLY ", "TRYAGAIN ", "WRONGPASS ", "max number of clients",
}

// neverRan reports whether err proves that its command had no effect.
func neverRan(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op == "dial"
	}
	return errors.Is(err, batch.ErrNotSent) || errors.Is(err, redis.ErrPoolTimeout) || errors.Is(err, errRerouted) ||
		slices.ContainsFunc(refusals, func(prefix string) bool { return redis.HasErrorPrefix(err, prefix) })
}
