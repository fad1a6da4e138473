package sqlstore_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/sqlstore"
)

func transactionsCommitAllOrNothing(t *testing.T, d database) {
	r := d.replica(t, newTable())
	tx := r.hold(t, 0, record("k", 1))
	if tx.Exclusive() != (d.driver == "sqlite") {
		t.Errorf("Exclusive is %v", tx.Exclusive())
	}
	r.wantVersion(t, "k", 0)
	must(t, tx.Rollback())
	if tx.Commit(t.Context(), record("k", 2)) == nil {
		t.Error("committed after a rollback")
	}
	r.wantVersion(t, "k", 0)

	tx = r.hold(t, 0, record("k", 3))
	must(t, tx.Undo(t.Context()))
	must(t, tx.Commit(t.Context(), record("k", 4)))
	r.wantVersion(t, "k", 4)

	for _, old := range []uint64{0, 3} {
		if got, tx, err := r.SwapTx(t.Context(), old, record("k", 5)); got.Version != 4 || tx != nil || err != nil {
			t.Errorf("a swap from %d gave version %d, %v, %v", old, got.Version, tx, err)
		}
	}

	_, err := sqlstore.DoTx(t.Context(), r.guard(t), "op", "erased", func(ctx context.Context, tx *sql.Tx) (int, error) {
		_, err := tx.ExecContext(ctx, "DELETE FROM "+r.table)
		return 1, err
	})
	if !errors.Is(err, onceward.ErrCommit) {
		t.Errorf("work that deleted its claim got %v", err)
	}
	r.wantVersion(t, "k", 4)
}

func heldKeysAreInProgress(t *testing.T, d database) {
	holder := d.replica(t, newTable())
	others := []replica{holder}
	if d.driver != "sqlite" {
		others = append(others, d.replica(t, holder.table))
	}
	for old := range uint64(2) { // a new row, then one that exists
		tx := holder.hold(t, old, record("k", 8))
		for _, r := range others {
			together(t, 3, func(i int) (err error) {
				switch i {
				case 0:
					_, _, err = r.SwapTx(t.Context(), old, record("k", 9))
				case 1:
					_, err = r.Swap(t.Context(), old, record("k", 9))
				default:
					_, err = r.Delete(t.Context(), "op", "k", 1)
				}
				return wantInProgress(err)
			})
		}
		must(t, tx.Commit(t.Context(), record("k", old+1)))
	}
	must(t, others[len(others)-1].write(t.Context(), 2, record("k", 3)))
}

func transactionsShareASmallPool(t *testing.T, d database) {
	table, orders := newTable(), newTable()
	var guards []*onceward.Guard
	for range 2 {
		r := d.replica(t, table)
		r.db.SetMaxOpenConns(2)
		guards = append(guards, r.guard(t))
	}
	db := d.connect(t)
	run(t, db, "CREATE TABLE "+orders+" (id INT)")
	const keys = 16
	together(t, 4*keys, func(i int) error {
		id := i / 4
		got, err := sqlstore.DoTx(t.Context(), guards[i%2], "op", strconv.Itoa(id), func(ctx context.Context, tx *sql.Tx) (int, error) {
			_, err := tx.ExecContext(ctx, fmt.Sprintf("INSERT INTO %s VALUES (%d)", orders, id))
			return id, err
		})
		if err == nil && got != id {
			err = fmt.Errorf("key %d gave %d", id, got)
		}
		return err
	})
	if n := number(t, db, "SELECT count(*) FROM "+orders); n != keys {
		t.Errorf("%d orders, want %d", n, keys)
	}
}

func workKeepsItsLockTimeout(t *testing.T, d database) {
	param, query, want := "lock_timeout=7s", "SHOW lock_timeout", "7s"
	if d.driver == "mysql" {
		param, query, want = "innodb_lock_wait_timeout=7", "SELECT @@innodb_lock_wait_timeout", "7"
	}
	r := d.with(param).replica(t, newTable())
	r.db.SetMaxOpenConns(1)
	must(t, r.write(t.Context(), 0, record("before", 1)))
	got, err := sqlstore.DoTx(t.Context(), r.guard(t), "op", "k", func(ctx context.Context, tx *sql.Tx) (setting string, err error) {
		err = tx.QueryRowContext(ctx, query).Scan(&setting)
		return setting, err
	})
	if got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

// MySQL rolls back the whole of one transaction, and here the work ignores that.
func deadlockedWorkCommitsNothing(t *testing.T, d database) {
	r, accounts := d.replica(t, newTable()), newTable()
	g := r.guard(t)
	run(t, r.db, "CREATE TABLE "+accounts+" (id INT PRIMARY KEY, n INT)")
	run(t, r.db, "INSERT INTO "+accounts+" VALUES (0, 0), (1, 0)")
	locked := [2]chan struct{}{make(chan struct{}), make(chan struct{})}
	var errs [2]error
	together(t, 2, func(i int) error {
		_, errs[i] = sqlstore.DoTx(t.Context(), g, "op", strconv.Itoa(i), func(ctx context.Context, tx *sql.Tx) (int, error) {
			_, _ = tx.ExecContext(ctx, "UPDATE "+accounts+" SET n = n + 1 WHERE id = ?", i)
			close(locked[i])
			<-locked[1-i]
			if _, err := tx.ExecContext(ctx, "UPDATE "+accounts+" SET n = n + 1 WHERE id = ?", 1-i); err != nil {
				_, _ = tx.ExecContext(ctx, "INSERT INTO "+accounts+" VALUES (2, 100)")
			}
			return 0, nil
		})
		return nil
	})
	keys, sum := number(t, r.db, "SELECT count(*) FROM "+r.table), number(t, r.db, "SELECT sum(n) FROM "+accounts)
	if errors.Is(errs[0], onceward.ErrCommit) == errors.Is(errs[1], onceward.ErrCommit) || keys != 1 || sum != 2 {
		t.Errorf("got %v, %d keys and a sum of %d; want one call to commit", errs, keys, sum)
	}
}

func rollbackAroundANestedCallIsLogged(t *testing.T, d database) {
	r := d.replica(t, newTable())
	g, err := onceward.New(r.Store, onceward.Logger(slog.New(slog.NewTextHandler(r.log, nil))))
	must(t, err)
	for key, end := range map[string]error{"committed": nil, "failed": errors.New("no"), "refused": onceward.Permanent(errors.New("no"))} {
		_ = doTx(t.Context(), g, key, func(ctx context.Context) error {
			_, err := onceward.Do(ctx, g, "op", "in-"+key, func(ctx context.Context) (int, error) {
				if sqlstore.TxFrom(ctx) != nil {
					t.Error("the nested call was given the outer transaction")
				}
				return 1, nil
			})
			must(t, err)
			return end
		})
		if warned := strings.Contains(r.log.String(), "nested_key=in-"+key); warned != (end != nil) {
			t.Errorf("%s: the log has %q", key, r.log)
		}
	}
}
