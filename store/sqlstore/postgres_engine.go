package sqlstore

import (
	"context"
	"database/sql"
	"strconv"
	"sync/atomic"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/store/internal/postgres"
	"github.com/onceward/onceward/store/internal/sqlrow"
)

// postgresEngine sends a batch as one statement, which commits by itself.
type postgresEngine struct {
	lane
	sql   postgresWrites
	tx    postgres.Tx
	get   string
	reads *sharedReads
}

func openPostgres(_ context.Context, db *sql.DB, table string) (engine, error) {
	e := &postgresEngine{sql: newPostgresWrites(table), tx: postgres.NewTx(table), get: postgresStatements(table).get, reads: newSharedReads(db, table)}
	e.hangUp = postgres.HangUp
	e.open(db, func(ctx context.Context, conn *sql.Conn, changes []*change, patient bool) error {
		if patient {
			return e.swap(ctx, conn, changes, postgres.Patient)
		}
		return e.swap(ctx, conn, changes, postgres.Brief)
	})
	return e, nil
}

func (e *postgresEngine) read(_ context.Context, queries func(querier) error) error {
	return postgres.Error(queries(e.db))
}

func (e *postgresEngine) exec(ctx context.Context, s database.Statement) (changed int64, err error) {
	err = e.alone(ctx, func(conn *sql.Conn) error {
		if s.Returned == nil {
			changed, err = rowsChanged(ctx, conn, s.SQL, s.Args...)
			return postgres.Error(err)
		}
		changed = 0
		return postgres.Error(eachRow(ctx, conn, s.SQL, s.Args, func(rows *sql.Rows) error {
			changed++
			return s.Returned(rows)
		}))
	})
	return changed, err
}

func (e *postgresEngine) sweep(ctx context.Context) error {
	return e.sweepInSteps(ctx, func(ctx context.Context, conn *sql.Conn, from int64) (last sql.Null[int64], err error) {
		err = conn.QueryRowContext(ctx, e.sql.sweep, from).Scan(&last)
		return last, postgres.Error(err)
	})
}

// holdBack does nothing. A failed transaction refuses all further statements, and a
// setting that outlasted a rollback would reach the other clients of a PgBouncer.
func (*postgresEngine) holdBack(context.Context, *sql.Conn, *sql.Tx, *atomic.Bool) (func(context.Context) error, error) {
	return func(context.Context) error { return nil }, nil
}

func (e *postgresEngine) claim(ctx context.Context, tx *sql.Tx, c *change) error {
	claim := e.tx.Claim(c.old, c.rec, c.unread)
	claimed, err := claim.Outcome(tx.QueryRowContext(ctx, claim.SQL, claim.Args...))
	if err != nil {
		return err
	}
	if claimed {
		c.win()
		return nil
	}
	live, err := queryRecord(ctx, tx, e.get, c.rec.Name, c.rec.Key)
	c.miss(live)
	return postgres.Error(err)
}

func (e *postgresEngine) finish(ctx context.Context, tx *sql.Tx, claim uint64, rec onceward.Record) (bool, error) {
	query, args := e.tx.Finish(claim, rec)
	_, err := tx.ExecContext(ctx, query, args...)
	return err == nil, postgres.FinishError(err)
}

func (e *postgresEngine) swap(ctx context.Context, q querier, changes []*change, lockTimeout string) error {
	if c := changes[0]; len(changes) == 1 {
		if err := e.swapOne(ctx, q, c, lockTimeout); err != nil || c.outcome != undecided {
			return postgres.Error(err)
		}
	}
	for _, c := range changes {
		c.win()
	}
	return postgres.Error(eachRow(ctx, q, e.sql.swap, append(packChanges(changes), lockTimeout), func(rows *sql.Rows) error {
		var position int
		var free bool
		live, err := scanRecord(rows, &position, &free)
		if err != nil {
			return err
		}
		c := changes[position-1]
		c.miss(live)
		if !free {
			c.outcome = held
		}
		return nil
	}))
}

func (e *postgresEngine) swapOne(ctx context.Context, q querier, c *change, lockTimeout string) error {
	c.outcome = undecided
	args := append(sqlrow.Values(c.rec), postgres.Lock(c.rec), lockTimeout)
	if c.old != 0 {
		changed, err := changes(ctx, q, e.sql.replace, append(args, sqlrow.Signed(c.old))...)
		if changed {
			c.win()
		}
		return err
	}
	return eachRow(ctx, q, e.sql.claim, args, func(rows *sql.Rows) error {
		var inserted bool
		live, err := scanRecord(rows, &inserted)
		c.miss(live)
		if inserted {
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
			sqlrow.Signed(c.rec.Version), unfinished, int64(c.rec.TTL), sqlrow.Life(c.rec), sqlrow.Signed(c.old), postgres.Lock(c.rec),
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

func postgresEnding(err error) ending {
	switch postgres.State(err) {
	case postgres.NoTransaction:
		return ended
	case postgres.NoSavepoint:
		return replaced
	}
	return unseen
}
