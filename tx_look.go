package onceward

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/internal/txqueue"
)

// readsAfterMiss is how many calls read their key first, once one has found its own taken.
const readsAfterMiss = 16

// firstReads decides which calls under [InTx] read their key before they claim it.
// The read costs a new key one round trip, and saves a replay two, so it is skipped
// for as long as keys turn out to be new. A wrong guess costs only time.
type firstReads struct{ left atomic.Int64 }

func (r *firstReads) due() bool { return r.left.Add(-1) >= 0 }
func (r *firstReads) missed()   { r.left.Store(readsAfterMiss) }

// firstLookInTx returns the key's record, unless it has claimed the key and set c.tx.
func (c *Call) firstLookInTx(ctx context.Context) (Record, error) {
	db := database.Of(c.guard.store.store)
	if db != nil && db.Kind() == database.PostgreSQL && !c.guard.reads.due() {
		c.memo, c.unread = c.ownMemo(), true
		rec, won, err := c.claim(ctx, 0, nil)
		c.unread = false
		if won {
			return rec, nil
		}
		c.guard.reads.missed()
		// What holds the key may be another replay, so only a read can tell that it is in progress.
		if err != nil && !errors.Is(err, txqueue.ErrMissed) && !errors.Is(err, ErrInProgress) {
			return c.readInstead(ctx, err)
		}
	}
	rec, err := c.guard.store.get(ctx, c.id)
	if rec.Version != 0 {
		c.guard.reads.missed()
	}
	return rec, err
}
