package pgxstore

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/txqueue"
	"github.com/onceward/onceward/store/internal/postgres"
	"github.com/onceward/onceward/store/internal/sqlerr"
	"github.com/onceward/onceward/store/internal/sqlrow"
)

type id struct{ name, key string }

var errHeld = fmt.Errorf("pgxstore: %w", onceward.NotDone(sqlerr.ErrHeld))

var levels = map[sql.IsolationLevel]pgx.TxIsoLevel{
	sql.LevelReadCommitted:  pgx.ReadCommitted,
	sql.LevelRepeatableRead: pgx.RepeatableRead,
	sql.LevelSerializable:   pgx.Serializable,
}

// SwapTx implements [onceward.TxStore].
func (s *Store) SwapTx(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, onceward.Tx, error) {
	key := id{rec.Name, rec.Key}
	if _, held := s.inTx.LoadOrStore(key, nil); held {
		return onceward.Record{}, nil, errHeld
	}
	caller := txqueue.From(ctx)
	t := &transaction{store: s, old: old, claim: sqlrow.Claim(rec), level: caller.Isolation}
	stored, err := t.begin(caller)
	if t.session != nil {
		rec.Age = 0
		return rec, t, nil
	}
	t.leave()
	if err != nil {
		return onceward.Record{}, nil, fmt.Errorf("pgxstore: begin: %w", onceward.NotDone(err))
	}
	return stored, nil, nil
}

// begin gives t its session, or returns the record that its claim lost to.
func (t *transaction) begin(caller txqueue.Caller) (stored onceward.Record, err error) {
	if t.seat, err = t.store.seats.Take(caller); err != nil {
		return stored, err
	}
	ctx, cancel := caller.Admitted()
	defer cancel()
	idle := func() int { return int(t.store.pool.Stat().IdleConns()) }
	err = sqlerr.Retry(ctx, func() error {
		err := sqlerr.UntilWritable(idle, func() error { return t.tryBegin(ctx, caller.Unread) })
		if err != nil || t.session != nil {
			return err
		}
		if stored, err = t.store.Get(ctx, t.claim.Name, t.claim.Key); err == nil && stored.Version == t.old {
			return sqlerr.ErrConflict // what stood in its way has gone since
		}
		return err
	})
	return stored, err
}

// tryBegin begins, claims and sets the savepoint in one round trip. If the claim
// loses, t has no session and there is no error.
func (t *transaction) tryBegin(ctx context.Context, unread bool) error {
	conn, err := t.store.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	var batch pgx.Batch
	var claimed bool
	var refused error
	claim := t.store.sql.Claim(t.old, t.claim, unread)
	batch.BeginTx(pgx.TxOptions{IsoLevel: levels[t.level]})
	batch.Queue(claim.SQL, claim.Args...).QueryRow(func(row pgx.Row) error {
		claimed, refused = claim.Outcome(row)
		return nil // after an error from here, pgx would prepare the statements again
	})
	batch.Queue(savepoint)
	results := conn.Conn().SendBatch(ctx, &batch)
	err = cmp.Or(postgres.Error(results.Close()), refused)
	if err == nil && claimed {
		t.session = &session{conn: conn, socket: conn.Conn().PgConn().Conn(), tx: results.Tx()}
		return nil
	}

	defer conn.Release() // the pool drops a connection that is still in a transaction
	if err != nil && ctx.Err() == nil && conn.Conn().IsClosed() {
		return fmt.Errorf("%w: %w", driver.ErrBadConn, err)
	}
	_ = results.Tx().Rollback(ctx)
	if errors.Is(err, sqlerr.ErrReadOnly) {
		_, _ = conn.Exec(ctx, postgres.HangUp) // so that PgBouncer drops it too; it fails by succeeding
		_ = conn.Conn().Close(ctx)
	}
	return err
}
