package onceward

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/txqueue"
)

// A TxStore is a [Store] that can hold a claim inside a transaction, which the
// work then shares. See [InTx].
//
// A write to a key that another open transaction holds fails promptly, with an
// error that matches [ErrInProgress] and is marked [NotDone].
type TxStore interface {
	Store

	// SwapTx is Swap inside a new transaction, which outlives ctx. If the write
	// takes effect, it returns the open transaction. Otherwise there is none.
	SwapTx(ctx context.Context, old uint64, rec Record) (Record, Tx, error)
}

// A Tx is a store's transaction that holds one claim. An adapter may call Undo; the
// other methods are for the Guard.
type Tx interface {
	// Undo rolls back what the work wrote, and keeps the claim.
	Undo(ctx context.Context) error

	// Commit writes rec over the claim, and commits. The transaction is over
	// either way. After an error, it may or may not have committed.
	Commit(ctx context.Context, rec Record) error

	// Rollback ends the transaction with no effect. It may be called at any time,
	// from any goroutine.
	Rollback() error

	// Exclusive reports whether the transaction keeps all other writers waiting.
	Exclusive() bool
}

// InTx runs the work in a transaction of the store, which must be a [TxStore].
// The key, the outcome and the work's own writes commit together or not at all,
// so there is no lease, and nothing is ever left in doubt. A permanent error is
// stored, with the work's writes rolled back. A failed commit is [ErrCommit].
//
// The work must have no effect outside the transaction. Packages sqlstore and
// pgxstore hand it over.
func InTx() FuncOption {
	return setting(func(s *settings) { s.inTx = true })
}

// Isolation is [InTx] at a level of isolation: [sql.LevelReadCommitted],
// [sql.LevelRepeatableRead], [sql.LevelSerializable], or [sql.LevelDefault] for the
// connection's own. It needs a store of sqlstore, sqlitestore or pgxstore.
//
// A serialization failure rolls everything back and leaves the key absent, so call
// again with the same key. It is the work's own error, or at the commit [ErrCommit].
func Isolation(level sql.IsolationLevel) FuncOption {
	return setting(func(s *settings) { s.inTx, s.isolation = true, level })
}

// A FuncOption is an option of [Do], [Guard.Begin] or [Wrap], and not of [New].
type FuncOption interface {
	CallOption
	WrapOption
}

// SupportsTx reports whether the Guard's store is a [TxStore].
func (g *Guard) SupportsTx() bool {
	_, ok := g.store.store.(TxStore)
	return ok
}

var errNoTx = errors.New("onceward: this store has no transactions: InTx needs SQLite, PostgreSQL or MySQL")

// Tx returns the transaction of a call under [InTx], or nil.
func (c *Call) Tx() Tx {
	if wrapper, ok := c.tx.(inside.TxWrapper); ok {
		return wrapper.StoreTx().(Tx)
	}
	return c.tx
}

// swapTx lets a store that queues its transactions begin the time limit after the queue.
func (c *Call) swapTx(ctx context.Context, old uint64, rec Record) (Record, Tx, error) {
	store := &c.guard.store
	caller := txqueue.Caller{Context: ctx, Timeout: store.timeout, Isolation: c.settings.isolation, Unread: c.unread}
	for _, outer := range c.outerTxs() {
		caller.Outer = append(caller.Outer, outer.tx)
	}
	op := store.limit(ctx)
	defer op.release()
	stored, tx, err := store.store.(TxStore).SwapTx(txqueue.With(op, caller), old, rec)
	if tx != nil && !txqueue.Has(tx, caller.Isolation) {
		_ = tx.Rollback()
		return Record{}, nil, NotDone(fmt.Errorf("this store cannot set the isolation level to %v", caller.Isolation))
	}
	return stored, tx, err
}

// outerTxs returns the calls with an open transaction whose work is making this one.
func (c *Call) outerTxs() (calls []*Call) {
	for outer := c.outer; outer != nil; outer = outer.outer {
		if outer.tx != nil && !outer.ended.Load() {
			calls = append(calls, outer)
		}
	}
	return calls
}

// tellOuterTxs notes that c is done, whatever becomes of the transactions around it.
func (c *Call) tellOuterTxs() {
	for _, outer := range c.outerTxs() {
		outer.nestedDone.Store(new(c.id))
	}
}

// warnOfNested is for a transaction that did not commit the work's writes. Nothing
// shows whether a nested call made one of them, or only had an effect elsewhere.
func (c *Call) warnOfNested(ctx context.Context) {
	if nested := c.nestedDone.Load(); nested != nil {
		c.guard.Logger().WarnContext(ctx,
			"onceward: a transaction did not commit, and a call nested in it stays done; a retry skips any write that it made through that transaction",
			"name", c.name, "key", c.key, "nested_name", nested.name, "nested_key", nested.key)
	}
}

// limitTx ends an exclusive transaction soon enough that other calls' renewals,
// which are due every third of a lease, can wait for it.
func (c *Call) limitTx() {
	if !c.tx.Exclusive() {
		return
	}
	limit := c.guard.lease / 6
	tooLong := fmt.Errorf("onceward: the transaction held the only write lock for %v, a sixth of the lease: %w", limit, context.DeadlineExceeded)
	ctx, cancel := context.WithDeadlineCause(c.work.Context, time.Now().Add(limit), tooLong)
	overdue := time.AfterFunc(limit, func() { _ = c.tx.Rollback() }) // the work may ignore its context
	c.work.Context, c.endTxLimit = ctx, func() {
		overdue.Stop()
		cancel()
	}
}

// endTx commits an outcome, and rolls back anything else.
func (c *Call) endTx(ctx context.Context, env envelope, how Kind, workErr error) error {
	defer c.guard.waiters.wake(c.id)
	if !env.done() {
		_ = c.tx.Rollback() // a transaction that is never committed has no effect
		c.warnOfNested(ctx)
		if how == KindInDoubt {
			how = KindReleased
		}
		c.emitLast(ctx, c.event(how, c.attempt, workErr))
		return nil
	}
	err := c.commit(ctx, env)
	c.traceCommit(ctx, err)
	if err != nil || env.kind == kindFailure {
		c.warnOfNested(ctx)
	}
	if err != nil {
		if cause := context.Cause(c.Context()); cause != nil {
			err = errors.Join(err, cause)
		}
		err = fmt.Errorf("%w: %q key %q: %w; try again with the same key, which replays if the commit landed",
			ErrCommit, c.name, c.key, err)
		c.emitLast(ctx, c.event(KindReleased, c.attempt, err))
		return err
	}
	c.emitLast(ctx, c.event(how, c.attempt, workErr))
	return nil
}

func (c *Call) commit(ctx context.Context, env envelope) error {
	op := c.guard.store.limit(ctx)
	defer op.release()
	if env.kind == kindFailure {
		if err := c.tx.Undo(op); err != nil {
			_ = c.tx.Rollback()
			return err
		}
	}
	return c.tx.Commit(op, c.record(env, time.Now()))
}
