package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward"
)

const (
	savepoint = "SAVEPOINT onceward_claim"
	// rollbackWait bounds Rollback, which has no context.
	rollbackWait = 5 * time.Second
)

var errClaimGone = errors.New("the claim is gone")

// A transaction is the [onceward.Tx] of a Store.
type transaction struct {
	store *Store
	claim uint64
	conn  *sql.Conn
	tx    *sql.Tx
	abort context.CancelFunc // ends the context of tx
	leave func()             // frees the key, and the write lock, in this process; safe to repeat

	restore    func(context.Context) error // undoes holdBack
	committing atomic.Bool
	ended      sync.Once
}

// SwapTx implements [onceward.TxStore].
func (s *Store) SwapTx(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, onceward.Tx, error) {
	// Nobody sees this row unless the work commits by itself. With no data and no
	// TTL it then reads as damaged, so that no policy runs the work again.
	c := newChange(old, onceward.Record{Name: rec.Name, Key: rec.Key, Version: rec.Version, Unfinished: true})
	t, err := s.begin(ctx, c)
	switch {
	case err != nil:
		return onceward.Record{}, nil, writeError("begin", unapplied{err})
	case t == nil:
		return c.stored, nil, nil
	}
	rec.Age = 0
	return rec, t, nil
}

// begin returns no transaction if c loses.
func (s *Store) begin(ctx context.Context, c *change) (t *transaction, err error) {
	if _, taken := s.inTx.LoadOrStore(c.id(), nil); taken {
		return nil, errHeld
	}
	admitted, err := s.engine.admit(ctx)
	if err != nil {
		s.inTx.Delete(c.id())
		return nil, err
	}
	leave := sync.OnceFunc(func() {
		s.inTx.Delete(c.id())
		admitted()
	})
	err = s.dialect.retry(ctx, func() (err error) {
		t, err = s.tryBegin(ctx, c)
		return err
	})
	if t == nil {
		leave()
		return nil, err
	}
	t.leave = leave
	return t, nil
}

func (s *Store) tryBegin(ctx context.Context, c *change) (*transaction, error) {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	lasting, abort := context.WithCancel(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, abort)
	defer detach()
	t := &transaction{store: s, claim: c.rec.Version, conn: conn, abort: abort, leave: func() {}}
	if t.restore, err = s.engine.holdBack(ctx, conn, &t.committing); err == nil {
		t.tx, err = conn.BeginTx(lasting, nil)
	}
	if err != nil {
		_ = t.end(ctx, func() error { return nil })
		return nil, errors.Join(err, ctx.Err())
	}
	tx := t.tx
	if err = s.engine.claim(ctx, tx, c); err == nil {
		err = c.err()
	}
	if err == nil && c.outcome == written {
		if _, err = tx.ExecContext(ctx, savepoint); err == nil && detach() {
			return t, nil
		}
		err = errors.Join(err, ctx.Err())
	}
	_ = t.end(ctx, tx.Rollback)
	return nil, err
}

func (t *transaction) Exclusive() bool { return t.store.dialect.exclusive }

func (t *transaction) Undo(ctx context.Context) error {
	if _, err := t.tx.ExecContext(ctx, "ROLLBACK TO "+savepoint); err != nil {
		return fmt.Errorf("sqlstore: undo: %w", err)
	}
	return nil
}

func (t *transaction) Commit(ctx context.Context, rec onceward.Record) error {
	rec = newChange(t.claim, rec).rec // the commit may outlive this call
	if err := t.end(ctx, func() error { return t.commit(ctx, rec) }); err != nil {
		return fmt.Errorf("sqlstore: commit: %w", err)
	}
	return nil
}

func (t *transaction) Rollback() error {
	ctx, cancel := context.WithTimeout(context.Background(), rollbackWait)
	defer cancel()
	if err := t.end(ctx, t.tx.Rollback); err != nil && !errors.Is(err, sql.ErrTxDone) {
		return fmt.Errorf("sqlstore: roll back: %w", err)
	}
	return nil
}

func (t *transaction) commit(ctx context.Context, rec onceward.Record) error {
	// The savepoint is there only if this is still the transaction that made it.
	if _, err := t.tx.ExecContext(ctx, "RELEASE "+savepoint); err != nil {
		_ = t.tx.Rollback()
		if t.salvage(ctx, rec) {
			return fmt.Errorf("the work committed the transaction itself; its result is stored: %w", err)
		}
		return fmt.Errorf("the transaction failed or was ended during the work: %w", err)
	}
	return t.finish(ctx, t.tx, rec)
}

// salvage completes a claim that the work committed, so that a retry replays.
func (t *transaction) salvage(ctx context.Context, rec onceward.Record) bool {
	tx, err := t.conn.BeginTx(ctx, nil)
	if err != nil {
		return false
	}
	defer func() { _ = tx.Rollback() }()
	// A read first, since a write would wait for whoever has claimed the key since.
	stored, err := queryRecord(ctx, tx, t.store.sql.get, rec.Name, rec.Key)
	return err == nil && stored.Version == t.claim && t.finish(ctx, tx, rec) == nil
}

func (t *transaction) finish(ctx context.Context, tx *sql.Tx, rec onceward.Record) error {
	defer func() { _ = tx.Rollback() }()
	switch found, err := t.store.engine.finish(ctx, tx, t.claim, rec); {
	case err != nil:
		return err
	case !found:
		return errClaimGone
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
