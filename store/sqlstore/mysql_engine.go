package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/store/internal/sqlerr"
	"github.com/onceward/onceward/store/internal/sqlrow"
)

// mysqlEngine runs a batch as one transaction: it locks the rows, reads them, and
// writes those that have the expected version.
type mysqlEngine struct {
	lane
	sql     mysqlWrites
	mariaDB bool

	// As the pool's connections have them.
	autocommit bool
	lockWait   int
	maxPacket  int
}

func openMySQL(ctx context.Context, db *sql.DB, table string) (engine, error) {
	e := &mysqlEngine{sql: mysqlWrites{mysqlNames(table)}}
	const settings = "SELECT 0 /*M! + 1 */, @@autocommit, @@innodb_lock_wait_timeout, @@max_allowed_packet"
	if err := db.QueryRowContext(ctx, settings).Scan(&e.mariaDB, &e.autocommit, &e.lockWait, &e.maxPacket); err != nil {
		return nil, err
	}
	e.open(db, func(ctx context.Context, conn *sql.Conn, changes []*change, patient bool) error {
		if patient || e.mariaDB {
			return mysqlTransact(ctx, conn, func() error { return e.swap(ctx, conn, changes, patient) })
		}
		// MySQL waits a second at least, which would hold up the batch's other keys.
		return mysqlReadCommitted(ctx, conn, func() error {
			if _, err := yieldsRows(ctx, conn, e.sql.probe(idsOf(changes))); err != nil {
				return err
			}
			return e.swap(ctx, conn, changes, false)
		})
	})
	return e, nil
}

func (e *mysqlEngine) read(ctx context.Context, queries func(querier) error) error {
	conn, err := e.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	return mysqlReadCommitted(ctx, conn, func() error { return queries(conn) })
}

func (e *mysqlEngine) exec(ctx context.Context, s database.Statement) (changed int64, err error) {
	err = e.alone(ctx, func(conn *sql.Conn) error {
		run := func() error {
			changed, err = e.execWithin(ctx, conn, 1, s.SQL, s.Args...)
			return err
		}
		if !e.autocommit {
			return mysqlTransact(ctx, conn, run)
		}
		err := mysqlError(run())
		if errors.Is(err, sqlerr.ErrHeld) || errors.Is(err, sqlerr.ErrConflict) || errors.Is(err, sqlerr.ErrReadOnly) {
			return sqlerr.Unapplied(err)
		}
		return err
	})
	return changed, err
}

// execWithin has the server limit the wait for a row: to so many seconds, or on MySQL to one.
// To hang up instead would leave the session waiting, outside the pool's count.
func (e *mysqlEngine) execWithin(ctx context.Context, q querier, seconds int, query string, args ...any) (int64, error) {
	if e.mariaDB {
		return rowsChanged(ctx, q, mysqlWait(seconds)+query, args...)
	}
	if _, err := q.ExecContext(ctx, "SET innodb_lock_wait_timeout = 1"); err != nil {
		return 0, err
	}
	changed, err := rowsChanged(ctx, q, query, args...)
	_, reset := q.ExecContext(ctx, fmt.Sprint("SET innodb_lock_wait_timeout = ", e.lockWait))
	return changed, cmp.Or(err, reset)
}

func (e *mysqlEngine) sweep(ctx context.Context) error {
	return e.sweepInSteps(ctx, func(ctx context.Context, conn *sql.Conn, from int64) (last sql.Null[int64], err error) {
		err = mysqlReadCommitted(ctx, conn, func() error {
			var ids []id
			ids, last, err = queryExpired(ctx, conn, e.sql.expired(from))
			if err == nil && len(ids) > 0 {
				ids, last, err = queryExpired(ctx, conn, e.sql.lockExpired(ids))
			}
			if err == nil && len(ids) > 0 {
				_, err = conn.ExecContext(ctx, e.sql.remove(ids))
			}
			return err
		})
		return last, err
	})
}

// holdBack makes the session's later transactions read-only. That misses the one
// which follows a deadlock, so autocommit is off as well.
func (e *mysqlEngine) holdBack(ctx context.Context, conn *sql.Conn, tx *sql.Tx, _ *atomic.Bool) (func(context.Context) error, error) {
	variable := "transaction_read_only"
	if e.mariaDB {
		variable = "tx_read_only"
	}
	set := func(ctx context.Context, q querier, autocommit, readOnly bool) error {
		_, err := q.ExecContext(ctx, fmt.Sprintf("SET SESSION autocommit = %t, %s = %t", autocommit, variable, readOnly))
		return err
	}
	return func(ctx context.Context) error { return set(ctx, conn, e.autocommit, false) }, set(ctx, tx, false, true)
}

func (e *mysqlEngine) claim(ctx context.Context, tx *sql.Tx, c *change) error {
	return mysqlError(e.swap(ctx, tx, []*change{c}, false))
}

// finish changes the version, so rows found and rows changed are the same.
func (e *mysqlEngine) finish(ctx context.Context, tx *sql.Tx, claim uint64, rec onceward.Record) (bool, error) {
	row := sqlrow.Values(rec)
	found, err := changes(ctx, tx, e.sql.finish(), slices.Concat(row[2:], row[:2], []any{sqlrow.Signed(claim)})...)
	if err != nil && len(rec.Data) > e.maxPacket/2 { // the server may just hang up
		err = fmt.Errorf("a result of %d bytes may be too large for max_allowed_packet, which was %d: %w", len(rec.Data), e.maxPacket, err)
	}
	return found, err
}

func (e *mysqlEngine) swap(ctx context.Context, tx querier, changes []*change, patient bool) error {
	ids := idsOf(changes)
	if err := e.lock(ctx, tx, ids, patient); err != nil {
		return err
	}
	live := make(map[id]onceward.Record)
	err := eachRow(ctx, tx, e.sql.live(ids), nil, func(rows *sql.Rows) error {
		rec, err := scanRecord(rows)
		live[id{rec.Name, rec.Key}] = rec
		return err
	})
	if err != nil {
		return err
	}
	var winners int
	var args []any
	for _, c := range changes {
		if rec := live[c.id()]; rec.Version != c.old {
			c.miss(rec)
			continue
		}
		c.win()
		winners, args = winners+1, append(args, sqlrow.Values(c.rec)...)
	}
	if winners > 0 {
		_, err = tx.ExecContext(ctx, e.sql.put(winners), args...)
	}
	return err
}

func (e *mysqlEngine) lock(ctx context.Context, tx querier, ids []id, patient bool) error {
	seconds := 0
	if patient {
		seconds = 1
	}
	_, err := e.execWithin(ctx, tx, seconds, e.sql.lock(ids))
	return err
}

// mysqlReadCommitted runs a transaction that sees no uncommitted row and locks no gap.
func mysqlReadCommitted(ctx context.Context, conn *sql.Conn, statements func() error) error {
	// This holds for the next transaction only.
	if _, err := conn.ExecContext(ctx, "SET TRANSACTION ISOLATION LEVEL READ COMMITTED"); err != nil {
		return sqlerr.Unapplied(err)
	}
	return mysqlTransact(ctx, conn, statements)
}

// mysqlTransact does without [sql.Tx], whose commit the driver lets no context end.
func mysqlTransact(ctx context.Context, conn *sql.Conn, statements func() error) (err error) {
	defer func() {
		if err == nil {
			return
		}
		if _, failed := conn.ExecContext(ctx, "ROLLBACK"); failed != nil {
			discard(conn)
		}
	}()
	if _, err = conn.ExecContext(ctx, "START TRANSACTION"); err == nil {
		err = statements()
	}
	if err != nil {
		return sqlerr.Unapplied(mysqlError(err))
	}
	_, err = conn.ExecContext(ctx, "COMMIT")
	return err
}

// mysqlError goes by the text, since the driver's errors have no method for their number.
func mysqlError(err error) error {
	if err == nil {
		return nil
	}
	var number int
	_, _ = fmt.Sscanf(err.Error(), "Error %d", &number)
	switch number {
	case 1205, 3572: // lock wait timeout, NOWAIT
		return fmt.Errorf("%w: %w", sqlerr.ErrHeld, err)
	case 1213, 1020: // deadlock, stale snapshot
		return fmt.Errorf("%w: %w", sqlerr.ErrConflict, err)
	case 1290, 1792, 1836: // read_only, a read-only session, innodb_read_only
		return fmt.Errorf("%w: %w", sqlerr.ErrReadOnly, err)
	}
	return err
}

// queryExpired returns the rows that a query finds, and the latest of their expiries.
func queryExpired(ctx context.Context, q querier, query string) (ids []id, last sql.Null[int64], err error) {
	err = eachRow(ctx, q, query, nil, func(rows *sql.Rows) error {
		var found id
		var expires int64
		err := rows.Scan(&found.name, &found.key, &expires)
		if !last.Valid || expires > last.V {
			last = sql.Null[int64]{V: expires, Valid: true}
		}
		ids = append(ids, found)
		return err
	})
	return ids, last, err
}
