package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/txqueue"
	"github.com/onceward/onceward/store/internal/sqlerr"
	"github.com/onceward/onceward/store/internal/sqlrow"
)

const (
	savepoint = "SAVEPOINT onceward_claim"
	// rollbackWait bounds Rollback, which has no context.
	rollbackWait = 5 * time.Second
)

// A transaction is the [onceward.Tx] of a Store.
type transaction struct {
	store *Store
	claim *change
	seat  txqueue.Seat
	level sql.IsolationLevel
	conn  *sql.Conn
	tx    *sql.Tx
	abort context.CancelFunc // ends the context of tx
	leave func()             // frees the key, the seat and the write lock in this process; safe to repeat

	restore    func(context.Context) error // undoes holdBack
	lent       atomic.Bool                 // whether the work has had conn
	committing atomic.Bool
	ended      sync.Once
}

// SwapTx implements [onceward.TxStore].
func (s *Store) SwapTx(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, onceward.Tx, error) {
	c := newChange(old, sqlrow.Claim(rec))
	t, err := s.begin(ctx, c)
	switch {
	case err != nil:
		return onceward.Record{}, nil, writeError("begin", sqlerr.Unapplied(err))
	case t == nil:
		return c.stored, nil, nil
	}
	rec.Age = 0
	return rec, t, nil
}

func (s *Store) newSeats() txqueue.Seats {
	if s.dialect.exclusive { // so that a renewal waits for one transaction at most
		return txqueue.NewSeats(1)
	}
	return txqueue.NewSeats(cmp.Or(s.db.Stats().MaxOpenConnections, math.MaxInt32))
}

// begin returns no transaction if c loses.
func (s *Store) begin(ctx context.Context, c *change) (t *transaction, err error) {
	if _, taken := s.inTx.LoadOrStore(c.id(), nil); taken {
		return nil, sqlerr.ErrHeld
	}
	caller := txqueue.From(ctx)
	c.unread = caller.Unread
	seat, err := s.seats().Take(caller)
	if err != nil {
		s.inTx.Delete(c.id())
		return nil, err
	}
	ctx, cancel := caller.Admitted()
	defer cancel()
	admitted, err := s.engine.admit(ctx)
	if err != nil {
		s.inTx.Delete(c.id())
		seat.Release()
		return nil, err
	}
	leave := sync.OnceFunc(func() {
		s.inTx.Delete(c.id())
		admitted()
		seat.Release()
	})
	err = s.dialect.retry(ctx, func() error {
		return untilWritable(s.db, func() (err error) {
			t, err = s.tryBegin(ctx, c, caller.Isolation)
			return err
		})
	})
	if t == nil {
		leave()
		return nil, err
	}
	t.seat, t.leave = seat, leave
	return t, nil
}

func (s *Store) tryBegin(ctx context.Context, c *change, level sql.IsolationLevel) (*transaction, error) {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	lasting, abort := context.WithCancel(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, abort)
	defer detach()
	t := &transaction{store: s, claim: c, level: level, conn: conn, abort: abort, leave: func() {}}
	if s.dialect.exclusive {
		level = sql.LevelDefault // one writer at a time is serializable, and drivers differ on being told so
	}
	if t.tx, err = conn.BeginTx(lasting, &sql.TxOptions{Isolation: level}); err != nil {
		_ = t.end(ctx, func() error { return nil })
		return nil, errors.Join(err, ctx.Err())
	}
	// A claim that its context cut short may have left a setting on the connection.
	t.restore = context.Context.Err
	if err = s.decide(ctx, t.tx, c); err == nil && c.outcome == written {
		if err = t.prepare(ctx); err == nil && detach() {
			return t, nil
		}
		err = errors.Join(err, ctx.Err())
	}
	_ = t.end(ctx, func() error {
		_ = t.tx.Rollback()
		if errors.Is(err, sqlerr.ErrReadOnly) {
			drop(ctx, conn, s.dialect.hangUp)
		}
		return nil
	})
	return nil, err
}

// decide returns nil once c is written in tx, or lost.
func (s *Store) decide(ctx context.Context, tx *sql.Tx, c *change) error {
	if err := s.engine.claim(ctx, tx, c); err != nil {
		return err
	}
	return c.err()
}

// prepare readies a transaction that has its claim for the work.
func (t *transaction) prepare(ctx context.Context) (err error) {
	if t.restore, err = t.store.engine.holdBack(ctx, t.conn, t.tx, &t.committing); err != nil {
		return err
	}
	_, err = t.tx.ExecContext(ctx, savepoint)
	return err
}

func (t *transaction) Exclusive() bool { return t.store.dialect.exclusive }

func (t *transaction) Seat() txqueue.Seat { return t.seat }

func (t *transaction) Isolation() sql.IsolationLevel { return t.level }

func (t *transaction) Undo(ctx context.Context) error {
	if _, err := t.tx.ExecContext(ctx, "ROLLBACK TO "+savepoint); err != nil {
		return fmt.Errorf("sqlstore: undo: %w", err)
	}
	return nil
}

func (t *transaction) Commit(ctx context.Context, rec onceward.Record) error {
	rec = newChange(t.claim.rec.Version, rec).rec // the commit may outlive this call
	if err := t.end(ctx, func() error { return t.commit(ctx, rec) }); err != nil {
		return fmt.Errorf("sqlstore: commit: %w", err)
	}
	return nil
}

func (t *transaction) Rollback() error {
	ctx, cancel := context.WithTimeout(context.Background(), rollbackWait)
	defer cancel()
	err := t.end(ctx, func() error { return t.rollback(ctx) })
	if err != nil && !errors.Is(err, sql.ErrTxDone) {
		return fmt.Errorf("sqlstore: roll back: %w", err)
	}
	return nil
}

func (t *transaction) commit(ctx context.Context, rec onceward.Record) error {
	// The savepoint is there only if this is still the transaction that made it.
	// Releasing it also ends a SET TRANSACTION READ ONLY of the work's.
	if _, err := t.tx.ExecContext(ctx, "RELEASE "+savepoint); err != nil {
		return t.abandon(ctx, rec, err)
	}
	return t.finish(ctx, t.tx, rec)
}

// finish writes rec over the claim and commits, whichever transaction tx is.
func (t *transaction) finish(ctx context.Context, tx *sql.Tx, rec onceward.Record) error {
	defer func() { _ = tx.Rollback() }()
	found, err := t.store.engine.finish(ctx, tx, t.claim.rec.Version, rec)
	if err != nil {
		return err
	}
	if !found {
		return sqlerr.ErrClaimGone
	}
	t.committing.Store(true)
	return tx.Commit()
}

// end runs the first commit or rollback to be asked for, and frees the connection.
// Some drivers let no context interrupt those, so it may leave one behind, which
// lasts until the server answers or the connection breaks.
func (t *transaction) end(ctx context.Context, how func() error) error {
	result := make(chan error, 1)
	go func() {
		err := sql.ErrTxDone
		t.ended.Do(func() {
			err = how()
			t.abort()
			t.freeConn(ctx)
			t.leave()
		})
		result <- err
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		t.abort()
		t.leave()
		return ctx.Err()
	}
}

func (t *transaction) freeConn(ctx context.Context) {
	if t.restore == nil || t.restore(ctx) != nil {
		discard(t.conn)
	}
	_ = t.conn.Close()
}

// discard keeps a connection in an unknown state out of the pool.
func discard(conn *sql.Conn) { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }
