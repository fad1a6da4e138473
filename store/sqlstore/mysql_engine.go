package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward"
)

// mysqlEngine runs a batch as one transaction: it locks the rows, reads them, and
// writes those that have the expected version.
type mysqlEngine struct {
	lane
	sql        mysqlWrites
	autocommit bool // as the pool's connections have it
}

// A mysqlPatience limits the wait for a row. MariaDB keeps to it by itself. On
// MySQL the store hangs up, which rolls the transaction back.
type mysqlPatience struct {
	seconds int
	hangUp  time.Duration
}

var (
	mysqlShared = mysqlPatience{0, 250 * time.Millisecond}
	mysqlAlone  = mysqlPatience{1, 1500 * time.Millisecond}
	mysqlClaim  = mysqlPatience{0, 1500 * time.Millisecond}
)

func openMySQL(ctx context.Context, db *sql.DB, table string) (engine, error) {
	var mariaDB bool
	e := &mysqlEngine{sql: mysqlWrites{mysqlNames(table)}}
	if err := db.QueryRowContext(ctx, "SELECT 0 /*M! + 1 */, @@autocommit").Scan(&mariaDB, &e.autocommit); err != nil {
		return nil, err
	}
	e.open(db, func(ctx context.Context, conn *sql.Conn, changes []*change, patient bool) error {
		if len(changes) > 1 && !mariaDB {
			return e.probeAndSwap(ctx, conn, changes)
		}
		patience := mysqlShared
		if patient {
			patience = mysqlAlone
		}
		return mysqlTransact(ctx, conn, func() error { return e.swap(ctx, conn, changes, patience) })
	})
	return e, nil
}

// probeAndSwap looks for held keys first. MySQL goes on waiting after a hang-up, and
// meanwhile keeps the other keys of the batch locked.
func (e *mysqlEngine) probeAndSwap(ctx context.Context, conn *sql.Conn, changes []*change) error {
	return mysqlReadCommitted(ctx, conn, func() error {
		if _, err := yieldsRows(ctx, conn, e.sql.probe(idsOf(changes))); err != nil {
			return err
		}
		return e.swap(ctx, conn, changes, mysqlShared)
	})
}

func (e *mysqlEngine) read(ctx context.Context, queries func(querier) error) error {
	conn, err := e.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	return mysqlReadCommitted(ctx, conn, func() error { return queries(conn) })
}

func (e *mysqlEngine) sweep(ctx context.Context) error {
	return sweepInSteps(ctx, func(ctx context.Context) (deleted bool, err error) {
		err = e.read(ctx, func(q querier) error {
			ids, err := queryIDs(ctx, q, e.sql.expired())
			if err == nil && len(ids) > 0 {
				ids, err = queryIDs(ctx, q, e.sql.lockExpired(ids))
			}
			if err == nil && len(ids) > 0 {
				deleted, err = changes(ctx, q, e.sql.remove(ids))
			}
			return err
		})
		return deleted, err
	})
}

func (e *mysqlEngine) holdBack(ctx context.Context, conn *sql.Conn, _ *atomic.Bool) (func(context.Context) error, error) {
	set := func(ctx context.Context, on bool) error {
		_, err := conn.ExecContext(ctx, fmt.Sprint("SET autocommit = ", on))
		return err
	}
	return func(ctx context.Context) error { return set(ctx, e.autocommit) }, set(ctx, false)
}

func (e *mysqlEngine) claim(ctx context.Context, tx *sql.Tx, c *change) error {
	return mysqlError(e.swap(ctx, tx, []*change{c}, mysqlClaim))
}

// finish changes the version, so rows found and rows changed are the same.
func (e *mysqlEngine) finish(ctx context.Context, tx *sql.Tx, claim uint64, rec onceward.Record) (bool, error) {
	row := newChange(claim, rec).row()
	return changes(ctx, tx, e.sql.finish(), slices.Concat(row[2:], row[:2], []any{signed(claim)})...)
}

func (e *mysqlEngine) swap(ctx context.Context, tx querier, changes []*change, patience mysqlPatience) error {
	ids := idsOf(changes)
	if err := e.lock(ctx, tx, ids, patience); err != nil {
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
		winners, args = winners+1, append(args, c.row()...)
	}
	if winners > 0 {
		_, err = tx.ExecContext(ctx, e.sql.put(winners), args...)
	}
	return err
}

func (e *mysqlEngine) lock(ctx context.Context, tx querier, ids []id, patience mysqlPatience) error {
	limited, cancel := context.WithTimeout(ctx, patience.hangUp)
	defer cancel()
	_, err := tx.ExecContext(limited, e.sql.lock(ids, patience.seconds))
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return errHeld
	}
	return err
}

// mysqlReadCommitted runs a transaction that sees no uncommitted row and locks no gap.
func mysqlReadCommitted(ctx context.Context, conn *sql.Conn, statements func() error) error {
	// This holds for the next transaction only.
	if _, err := conn.ExecContext(ctx, "SET TRANSACTION ISOLATION LEVEL READ COMMITTED"); err != nil {
		return unapplied{err}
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
		return unapplied{mysqlError(err)}
	}
	_, err = conn.ExecContext(ctx, "COMMIT")
	return err
}

// mysqlError goes by the text, since the driver's errors have no method for their number.
func mysqlError(err error) error {
	switch {
	case err == nil:
		return nil
	case strings.HasPrefix(err.Error(), "Error 1205"): // lock wait timeout
		return fmt.Errorf("%w: %w", errHeld, err)
	case strings.HasPrefix(err.Error(), "Error 1213"), strings.HasPrefix(err.Error(), "Error 1020"): // deadlock, stale snapshot
		return fmt.Errorf("%w: %w", errConflict, err)
	}
	return err
}

func queryIDs(ctx context.Context, q querier, query string) (ids []id, err error) {
	err = eachRow(ctx, q, query, nil, func(rows *sql.Rows) error {
		var found id
		err := rows.Scan(&found.name, &found.key)
		ids = append(ids, found)
		return err
	})
	return ids, err
}
