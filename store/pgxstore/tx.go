package pgxstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/txqueue"
	"github.com/onceward/onceward/store/internal/postgres"
	"github.com/onceward/onceward/store/internal/sqlerr"
)

const (
	savepoint = "SAVEPOINT onceward_claim"
	// rollbackWait bounds Rollback, which has no context, and the end of a savepoint.
	rollbackWait = 5 * time.Second
)

var errFailed = errors.New("a statement of the work failed, and the transaction with it")

// A transaction is the [onceward.Tx] of a Store.
type transaction struct {
	store   *Store
	old     uint64
	claim   onceward.Record
	level   sql.IsolationLevel
	seat    txqueue.Seat
	session *session
	ended   sync.Once
}

func (*transaction) Exclusive() bool { return false }

func (t *transaction) Seat() txqueue.Seat { return t.seat }

func (t *transaction) Isolation() sql.IsolationLevel { return t.level }

func (t *transaction) Undo(ctx context.Context) error {
	if _, err := t.work().Exec(ctx, "ROLLBACK TO "+savepoint); err != nil {
		return fmt.Errorf("pgxstore: undo: %w", err)
	}
	return nil
}

func (t *transaction) Commit(ctx context.Context, rec onceward.Record) error {
	if err := t.end(ctx, func(conn *pgx.Conn) error { return t.commit(ctx, conn, rec) }); err != nil {
		return fmt.Errorf("pgxstore: commit: %w", err)
	}
	return nil
}

func (t *transaction) Rollback() error {
	ctx, cancel := context.WithTimeout(context.Background(), rollbackWait)
	defer cancel()
	err := t.end(ctx, func(conn *pgx.Conn) error { return rollback(ctx, conn) })
	if err != nil && !errors.Is(err, pgx.ErrTxClosed) && !errors.Is(err, errBusy) {
		return fmt.Errorf("pgxstore: roll back: %w", err)
	}
	return nil
}

// commit stores the result and commits in one round trip.
func (t *transaction) commit(ctx context.Context, conn *pgx.Conn, rec onceward.Record) error {
	switch {
	case t.session.doomed:
		return errors.Join(errNotYours, rollback(ctx, conn))
	case conn.PgConn().TxStatus() == statusIdle:
		return errEndedByWork
	case conn.PgConn().TxStatus() == statusFailed:
		return errors.Join(errFailed, rollback(ctx, conn))
	}
	var batch pgx.Batch
	query, args := t.store.sql.Finish(t.claim.Version, rec)
	batch.Queue("RELEASE " + savepoint) // it is there only if this is still the transaction that made it
	var finished bool
	batch.Queue(query, args...).QueryRow(func(row pgx.Row) error {
		finished = true
		return postgres.FinishError(row.Scan(nil))
	})
	batch.Queue("COMMIT")
	err := conn.SendBatch(ctx, &batch).Close()
	if !finished && postgres.State(err) == postgres.NoSavepoint {
		return errEndedByWork
	}
	return err
}

// rollback finds out on its way whether the savepoint is still there.
func rollback(ctx context.Context, conn *pgx.Conn) error {
	if conn.PgConn().TxStatus() == statusIdle {
		return errEndedByWork
	}
	_, err := conn.Exec(ctx, "ROLLBACK TO "+savepoint+"; ROLLBACK")
	if postgres.State(err) == postgres.NoSavepoint {
		return errEndedByWork
	}
	return err
}

// end runs the first commit or rollback to be asked for.
func (t *transaction) end(ctx context.Context, how func(*pgx.Conn) error) error {
	err := pgx.ErrTxClosed
	t.ended.Do(func() {
		defer t.leave()
		if err = t.session.close(ctx, how); errors.Is(err, errEndedByWork) {
			err = t.holdKey(ctx)
		}
	})
	return err
}

// holdKey commits the claim alone, unless the work did, so that no retry repeats its stray writes.
func (t *transaction) holdKey(ctx context.Context) error {
	stored, err := t.store.plain.Swap(ctx, t.old, t.claim)
	if err == nil && stored.Version != t.claim.Version {
		err = sqlerr.ErrTaken
	}
	return sqlerr.Broken(ctx, t.store.config.logger(), t.claim, err)
}

// leave frees the key and the seat in this process.
func (t *transaction) leave() {
	t.store.inTx.Delete(id{t.claim.Name, t.claim.Key})
	if t.seat != nil {
		t.seat.Release()
	}
}
