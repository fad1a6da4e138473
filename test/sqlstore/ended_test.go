package sqlstore_test

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/sqlstore"
)

// A fate is what a retry gets, and how many orders there are after it.
type fate struct {
	retry  error
	orders int
}

// The work takes its steps and ignores their errors. The retry inserts one order.
func endingTheTransactionIsAnError(t *testing.T, d database) {
	r, orders := d.replica(t, newTable()), newTable()
	g := r.guard(t, onceward.OnDoubt(onceward.Rerun))
	run(t, r.db, "CREATE TABLE "+orders+" (name VARCHAR(99))")
	once, held := fate{nil, 1}, fate{onceward.ErrDamaged, 1}
	for steps, want := range map[string]struct{ pgx, mysql fate }{
		"insert, tx.Commit":               {once, once},
		"insert, tx.Rollback":             {once, once},
		"insert, tx.Commit, fail":         {held, held},
		"insert, COMMIT":                  {once, held},
		"insert, COMMIT, BEGIN, insert":   {held, held},
		"ROLLBACK, insert":                {held, once},
		"ROLLBACK, insert, fail":          {held, once},
		"ROLLBACK, insert, fail for good": {held, once},
		"ROLLBACK, insert, BEGIN":         {held, once},
		"ROLLBACK, BEGIN, insert, COMMIT": {held, once},
		"tx.Rollback, insert on conn":     {held, once},
		"insert, nonsense, fail":          {once, once},
	} {
		call := func(script string) error {
			_, err := sqlstore.DoTx(t.Context(), g, "op", steps, func(ctx context.Context, tx *sql.Tx) (int, error) {
				return 1, takeSteps(ctx, tx, script, "INSERT INTO "+orders+" VALUES ('"+steps+"')")
			})
			return err
		}
		if call(steps) == nil {
			t.Errorf("%s: no error", steps)
		}
		// SQLite's commit hook turns each commit of the work into a rollback.
		want := map[string]fate{"pgx": want.pgx, "mysql": want.mysql, "sqlite": once}[d.driver]
		err := call("insert")
		if n := number(t, r.db, "SELECT count(*) FROM "+orders+" WHERE name = '"+steps+"'"); n != want.orders || !errors.Is(err, want.retry) {
			t.Errorf("%s: %d orders after a retry that got %v; want %v", steps, n, err, want)
		}
	}
}

func takeSteps(ctx context.Context, tx *sql.Tx, script, insert string) error {
	for step := range strings.SplitSeq(script, ", ") {
		switch step {
		case "insert":
			_, _ = tx.ExecContext(ctx, insert)
		case "insert on conn":
			if conn := sqlstore.ConnFrom(ctx); conn != nil {
				_, _ = conn.ExecContext(ctx, insert)
			}
		case "tx.Commit":
			_ = tx.Commit()
		case "tx.Rollback":
			_ = tx.Rollback()
		case "fail":
			return errors.New("no")
		case "fail for good":
			return onceward.Permanent(errors.New("no"))
		default:
			_, _ = tx.ExecContext(ctx, step)
		}
	}
	return nil
}

func pgxTransactionInTheWorkRepeatsNothing(t *testing.T, d database) {
	r, orders := d.replica(t, newTable()), newTable()
	run(t, r.db, "CREATE TABLE "+orders+" (id INT)")
	for _, want := range []error{onceward.ErrCommit, onceward.ErrDamaged, onceward.ErrDamaged} {
		_, err := sqlstore.DoTx(t.Context(), r.guard(t, onceward.OnDoubt(onceward.Rerun)), "op", "k", func(ctx context.Context, _ *sql.Tx) (int, error) {
			return 1, sqlstore.ConnFrom(ctx).Raw(func(driverConn any) error {
				conn := driverConn.(*stdlib.Conn).Conn()
				_ = pgx.BeginFunc(ctx, conn, func(pgx.Tx) error { return errors.New("optional") })
				_, err := conn.Exec(ctx, "INSERT INTO "+orders+" VALUES (1)")
				return err
			})
		})
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	if n := number(t, r.db, "SELECT count(*) FROM "+orders); n != 1 || !strings.Contains(r.log.String(), "the key is held") {
		t.Errorf("%d orders, and the log has %q", n, r.log)
	}
}

func implicitCommitLosesNothingUnseen(t *testing.T, d database) {
	r, orders := d.replica(t, newTable()), newTable()
	r.db.SetMaxOpenConns(1)
	run(t, r.db, "CREATE TABLE "+orders+" (id INT)")
	call := func(script string) error {
		_, err := sqlstore.DoTx(t.Context(), r.guard(t), "op", script, func(ctx context.Context, tx *sql.Tx) (int, error) {
			return 1, takeSteps(ctx, tx, script, "INSERT INTO "+orders+" VALUES (1)")
		})
		return err
	}
	script := "insert, CREATE TABLE " + newTable() + " (id INT), insert"
	for range 2 {
		if call(script) == nil {
			t.Errorf("a success, with %d orders of 2", number(t, r.db, "SELECT count(*) FROM "+orders))
		}
	}
	run(t, r.db, "DELETE FROM "+orders) // the connection is writable again

	// A temporary table commits nothing.
	must(t, call("CREATE TEMPORARY TABLE scratch (id INT), INSERT INTO scratch VALUES (1), INSERT INTO "+orders+" SELECT id FROM scratch"))
	if n := number(t, r.db, "SELECT count(*) FROM "+orders); n != 1 {
		t.Errorf("%d orders came through a temporary table", n)
	}
}
