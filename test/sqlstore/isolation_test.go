package sqlstore_test

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/sqlstore"
)

func callsChooseTheirIsolation(t *testing.T, d database) {
	r, rows := d.replica(t, newTable()), newTable()
	g := r.guard(t)
	run(t, r.db, "CREATE TABLE "+rows+" (n INT)")
	count := func(ctx context.Context, tx *sql.Tx) (n int, err error) {
		err = tx.QueryRowContext(ctx, "SELECT count(*) FROM "+rows).Scan(&n)
		return n, err
	}

	if d.server != nil { // only on a server can another write come in between
		for level, want := range map[sql.IsolationLevel]int{sql.LevelReadCommitted: 1, sql.LevelRepeatableRead: 0} {
			seen, err := sqlstore.DoTx(t.Context(), g, "see", level.String(), func(ctx context.Context, tx *sql.Tx) (int, error) {
				before, err1 := count(ctx, tx)
				_, err2 := r.db.ExecContext(ctx, "INSERT INTO "+rows+" VALUES (0)")
				after, err3 := count(ctx, tx)
				return after - before, errors.Join(err1, err2, err3)
			}, onceward.Isolation(level))
			if err != nil || seen != want {
				t.Errorf("%v saw %d new rows, %v; want %d", level, seen, err, want)
			}
		}
		run(t, r.db, "DELETE FROM "+rows)
	}

	// Each call numbers its row by a count, which only SERIALIZABLE keeps unique.
	const calls, tries = 6, 200
	together(t, calls, func(i int) (err error) {
		for range tries {
			_, err = sqlstore.DoTx(t.Context(), g, "number", strconv.Itoa(i), func(ctx context.Context, tx *sql.Tx) (int, error) {
				n, err := count(ctx, tx)
				if err == nil {
					_, err = tx.ExecContext(ctx, "INSERT INTO "+rows+" VALUES ("+strconv.Itoa(n)+")")
				}
				return n, err
			}, onceward.Isolation(sql.LevelSerializable))
			if err == nil {
				break
			}
		}
		return err
	})
	if all, distinct := number(t, r.db, "SELECT count(*) FROM "+rows), number(t, r.db, "SELECT count(DISTINCT n) FROM "+rows); all != calls || distinct != calls {
		t.Errorf("%d calls left %d rows, with %d numbers", calls, all, distinct)
	}
}
