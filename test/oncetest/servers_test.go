// Package oncetest_test runs package oncetest on the stores that need a server.
package oncetest_test

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/oncetest"
	"github.com/onceward/onceward/store/pgxstore"
	"github.com/onceward/onceward/store/sqlstore"
	"github.com/onceward/onceward/test/connect"
)

// A shop is a new store, and a table of orders beside it.
type shop struct {
	store onceward.Store
	save  func(context.Context) error // adds an order, in the running call's transaction
	count func() (int, error)
}

func TestPgxstore(t *testing.T) {
	t.Parallel()
	url := testserver.Postgres(t).URL
	crashFlow(t, func(t *testing.T) shop {
		pool, err := pgxpool.New(t.Context(), url)
		must(t, err)
		t.Cleanup(pool.Close)
		table := "t" + strings.ToLower(rand.Text())
		store, err := pgxstore.New(t.Context(), pool, pgxstore.Table(table))
		must(t, err)
		t.Cleanup(func() { must(t, store.Close()) })
		_, err = pool.Exec(t.Context(), "CREATE TABLE "+table+"_orders (id int)")
		must(t, err)
		return shop{store, func(ctx context.Context) error {
			_, err := pgxstore.TxFrom(ctx).Exec(ctx, "INSERT INTO "+table+"_orders VALUES (1)")
			return err
		}, func() (n int, err error) {
			err = pool.QueryRow(t.Context(), "SELECT count(*) FROM "+table+"_orders").Scan(&n)
			return n, err
		}}
	})
}

func TestMariaDB(t *testing.T) {
	t.Parallel()
	server := connect.Databases["MariaDB"](t)
	crashFlow(t, func(t *testing.T) shop {
		d := server.Fresh(t)
		store, db := d.Open(t)
		_, err := db.ExecContext(t.Context(), "CREATE TABLE "+d.Table+"_orders (id int)")
		must(t, err)
		return shop{store, func(ctx context.Context) error {
			_, err := sqlstore.TxFrom(ctx).ExecContext(ctx, "INSERT INTO "+d.Table+"_orders VALUES (1)")
			return err
		}, func() (n int, err error) {
			err = db.QueryRowContext(t.Context(), "SELECT count(*) FROM "+d.Table+"_orders").Scan(&n)
			return n, err
		}}
	})
}

// crashFlow crashes a flow that is started in a transaction, and has a step in another.
func crashFlow(t *testing.T, open func(*testing.T) shop) {
	oncetest.EachCrash(t, func(t *testing.T, crash *oncetest.Crash) {
		s := open(t)
		var charges atomic.Int64
		findCharge := onceward.Reconcile(func(context.Context, onceward.Entry) (onceward.Verdict, error) {
			if charges.Load() == 0 {
				return onceward.DidNotHappen(), nil
			}
			return onceward.Happened(1), nil
		})
		checkout := func(ctx context.Context, _ string) (int64, error) {
			if _, err := flow.Step(ctx, "save", func(ctx context.Context) (bool, error) { return true, s.save(ctx) }, flow.InTx()); err != nil {
				return 0, err
			}
			return flow.Step(ctx, "charge", func(context.Context) (int64, error) { return charges.Add(1), nil }, flow.OnDoubt(findCharge))
		}
		_, err := oncetest.Run(crash, s.store, func(ctx context.Context, g *onceward.Guard) (bool, error) {
			f, err := flow.Open(ctx, g, "checkout", checkout)
			if err != nil {
				return false, err
			}
			defer f.Close()
			_, err = onceward.Do(ctx, g, "place", "order", func(ctx context.Context) (bool, error) {
				return true, f.Start(ctx, "order", "")
			}, onceward.InTx())
			return true, errors.Join(err, f.Drain(ctx))
		})
		must(t, err)
		if orders, err := s.count(); orders != 1 || charges.Load() != 1 {
			t.Errorf("there are %d orders and %d charges, want one of each: %v", orders, charges.Load(), err)
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
