package sqlstore

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/database"
)

// How long a statement waits for a row that another statement, or someone else's
// transaction, has locked.
const (
	postgresBrief   = "50ms"
	postgresPatient = "500ms"
)

// postgresEngine sends a batch as one statement, which commits by itself.
type postgresEngine struct {
	lane
	sql postgresWrites
}

func openPostgres(_ context.Context, db *sql.DB, table string) (engine, error) {
	e := &postgresEngine{sql: newPostgresWrites(table)}
	e.hangUp = postgresHangUp
	e.open(db, func(ctx context.Context, conn *sql.Conn, changes []*change, patient bool) error {
		if patient {
			return e.swap(ctx, conn, changes, postgresPatient)
		}
		return e.swap(ctx, conn, changes, postgresBrief)
	})
	return e, nil
}

func (e *postgresEngine) read(_ context.Context, queries func(querier) error) error {
	return postgresError(queries(e.db))
}

func (e *postgresEngine) exec(ctx context.Context, s database.Statement) (changed int64, err error) {
	err = e.alone(ctx, func(conn *sql.Conn) error {
		changed, err = rowsChanged(ctx, conn, s.SQL, s.Args...)
		return postgresError(err)
	})
	return changed, err
}

func (e *postgresEngine) sweep(ctx context.Context) error {
	return e.sweepInSteps(ctx, func(ctx context.Context, conn *sql.Conn, from int64) (last sql.Null[int64], err error) {
		err = conn.QueryRowContext(ctx, e.sql.sweep, from).Scan(&last)
		return last, postgresError(err)
	})
}

// holdBack does nothing. A failed transaction refuses all further statements, and a
// setting that outlasted a rollback would reach the other clients of a PgBouncer.
func (*postgresEngine) holdBack(context.Context, *sql.Conn, *sql.Tx, *atomic.Bool) (func(context.Context) error, error) {
	return func(context.Context) error { return nil }, nil
}

func (e *postgresEngine) claim(ctx context.Context, tx *sql.Tx, c *change) error {
	var free bool
	var usersTimeout string
	if err := tx.QueryRowContext(ctx, e.sql.hold, advisoryLock(c)).Scan(&free, &usersTimeout); err != nil {
		return postgresError(err)
	}
	if !free {
		return errHeld
	}
	if err := e.swap(ctx, tx, []*change{c}, postgresPatient); err != nil || c.outcome != written {
		return err
	}
	_, err := tx.ExecContext(ctx, `SELECT set_config('lock_timeout', $1, true)`, usersTimeout)
	return err
}

func (e *postgresEngine) finish(ctx context.Context, tx *sql.Tx, claim uint64, rec onceward.Record) (bool, error) {
	var version int64
	err := eachRow(ctx, tx, e.sql.finish, append(newChange(claim, rec).row(), signed(claim)), func(rows *sql.Rows) error {
		return rows.Scan(&version)
	})
	return version != 0, err
}

func (e *postgresEngine) swap(ctx context.Context, q querier, changes []*change, lockTimeout string) error {
	if c := changes[0]; len(changes) == 1 {
		if err := e.swapOne(ctx, q, c, lockTimeout); err != nil || c.outcome != undecided {
			return postgresError(err)
		}
	}
	for _, c := range changes {
		c.win()
	}
	return postgresError(eachRow(ctx, q, e.sql.swap, append(packChanges(changes), lockTimeout), func(rows *sql.Rows) error {
		var position int
		var free bool
		live, err := scanRecord(rows, &position, &free)
		if err != nil {
			return err
		}
		c := changes[position-1]
		if c.miss(live); !free {
			c.outcome = held
		}
		return nil
	}))
}

func (e *postgresEngine) swapOne(ctx context.Context, q querier, c *change, lockTimeout string) error {
	c.outcome = undecided
	args := append(c.row(), advisoryLock(c), lockTimeout)
	if c.old != 0 {
		changed, err := changes(ctx, q, e.sql.replace, append(args, signed(c.old))...)
		if changed {
			c.win()
		}
		return err
	}
	return eachRow(ctx, q, e.sql.claim, args, func(rows *sql.Rows) error {
		var inserted bool
		live, err := scanRecord(rows, &inserted)
		if c.miss(live); inserted {
			c.win()
		}
		return err
	})
}

// packChanges uses types that every driver has: all names, keys and data in one
// string of bytes, and arrays of offsets and numbers as text.
func packChanges(changes []*change) []any {
	var packed []byte
	var arrays [10][]byte
	for _, c := range changes {
		name := int64(len(packed)) + 1
		key := name + int64(len(c.rec.Name))
		data := key + int64(len(c.rec.Key))
		packed = append(append(append(packed, c.rec.Name...), c.rec.Key...), c.rec.Data...)
		var unfinished int64
		if c.rec.Unfinished {
			unfinished = 1
		}
		for i, n := range [len(arrays)]int64{
			name, key, data, int64(len(packed)) + 1,
			signed(c.rec.Version), unfinished, int64(c.rec.TTL), c.life(), signed(c.old), advisoryLock(c),
		} {
			arrays[i] = strconv.AppendInt(append(arrays[i], ','), n, 10)
		}
	}
	args := []any{packed}
	for _, array := range arrays {
		args = append(args, "{"+string(array[1:])+"}")
	}
	return args
}

// advisoryLock numbers a key. Two keys that share a number only wait for each other.
func advisoryLock(c *change) int64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(c.rec.Name), c.rec.Name, c.rec.Key))
	return signed(binary.BigEndian.Uint64(sum[:]))
}

// sqlState is empty for an error that is not the server's.
func sqlState(err error) string {
	var server interface{ SQLState() string }
	if !errors.As(err, &server) {
		return ""
	}
	return server.SQLState()
}

func postgresEnding(err error) ending {
	switch sqlState(err) {
	case "25P01": // no_active_sql_transaction
		return ended
	case "3B001": // invalid_savepoint_specification
		return replaced
	}
	return unseen
}

// postgresError marks the errors with which the server rolls a statement back.
func postgresError(err error) error {
	state := sqlState(err)
	switch state {
	case "55P03": // lock_not_available
		return unapplied{fmt.Errorf("%w: %w", errHeld, err)}
	case "40001", "40P01": // serialization_failure, deadlock_detected
		return unapplied{fmt.Errorf("%w: %w", errConflict, err)}
	case "25006": // read_only_sql_transaction
		return unapplied{fmt.Errorf("%w: %w", errReadOnly, err)}
	}
	// Bad data, a constraint, a failed transaction, a missing table or right, a trigger.
	for _, class := range []string{"22", "23", "25", "42", "P0"} {
		if strings.HasPrefix(state, class) {
			return unapplied{err}
		}
	}
	return err
}
