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

// take keeps cmd's reply, or returns why there is none. No script answers nil,
// so a reply stands whatever befell the rest of its round trip.
func (st *step) take(cmd sentOnce, roundTrip error) error {
	st.reply = cmd.Val()
	switch {
	case st.reply != nil:
		return nil
	case redis.HasErrorPrefix(cmd.Err(), "WRONGTYPE"):
		st.reply = cmd.Err() // not a string, so none of ours: it decodes as damaged
		return nil
	case cmd.Err() != nil:
		return cmd.Err()
	default: // a hook dropped it; the error may be another command's, so it proves nothing
		return fmt.Errorf("no reply (%s)", fmt.Sprint(roundTrip))
	}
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
	return errors.Is(err, batch.ErrNotSent) || errors.Is(err, redis.ErrPoolTimeout) ||
		slices.ContainsFunc(refusals, func(prefix string) bool { return redis.HasErrorPrefix(err, prefix) })
}
