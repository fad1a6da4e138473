// Package pgxstore_test runs package pgxstore against a real PostgreSQL.
package pgxstore_test

import (
	"context"
	"crypto/rand"
	"log/slog"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/pgxstore"
)

func TestPostgreSQL(t *testing.T) {
	server := testserver.Postgres(t)
	anywhere := []check{
		keepsTheRulesOfTransactions, endingTheTransactionIsAnError, everyKindOfStatementTakesPart, eventsCommitWithTheirTransaction,
		serializationFailureIsNotDone, adaptersChooseTheirIsolation, workKeepsItsLockTimeout, savepointsEndAfterTheirContext,
	}
	runChecks(t, server.URL, anywhere...)
	runChecks(t, server.URL, keepsTheContract, sharesKeysWithSqlstore, lateWorkReachesNoOtherCall, transactionsLeaveRoomInThePool,
		badConnectionsAreReplaced, takesThreeRoundTrips)
	t.Run("behind PgBouncer", func(t *testing.T) {
		runChecks(t, testserver.PgBouncer(t, server).URL, append(anywhere, keepsTheContract)...)
	})
	t.Run("simple protocol", func(t *testing.T) {
		runChecks(t, server.URL+"&default_query_exec_mode=simple_protocol", anywhere...)
	})
	t.Run("serializable", func(t *testing.T) {
		runChecks(t, server.URL+"&default_transaction_isolation=serializable", keepsTheRulesOfTransactions)
	})
}

type check = func(*testing.T, *shop)

func runChecks(t *testing.T, url string, checks ...check) {
	for _, c := range checks {
		name := runtime.FuncForPC(reflect.ValueOf(c).Pointer()).Name()
		t.Run(name[strings.LastIndex(name, ".")+1:], func(t *testing.T) {
			s := open(t, url, "t"+strings.ToLower(rand.Text()), func(*pgxpool.Config) {})
			_, err := s.pool.Exec(t.Context(), "CREATE TABLE "+s.orders+" (name text)")
			must(t, err)
			c(t, s)
		})
	}
}

// A shop is one process's view of a table of records, and of one of orders.
type shop struct {
	url, table, orders string
	pool               *pgxpool.Pool
	store              *pgxstore.Store
	g                  *onceward.Guard
}

func open(t *testing.T, url, table string, configure func(*pgxpool.Config)) *shop {
	t.Helper()
	config, err := pgxpool.ParseConfig(url)
	must(t, err)
	config.MaxConns = 5
	configure(config)
	s := &shop{url: url, table: table, orders: table + "_orders"}
	s.pool, err = pgxpool.NewWithConfig(t.Context(), config)
	must(t, err)
	t.Cleanup(s.pool.Close) // it waits for ever for a connection that was not given back
	s.store, err = pgxstore.New(t.Context(), s.pool, pgxstore.Table(table), pgxstore.Logger(slog.New(slog.DiscardHandler)))
	must(t, err)
	t.Cleanup(func() { must(t, s.store.Close()) })
	s.g, err = onceward.New(s.store, onceward.OnDoubt(onceward.Rerun), onceward.Logger(nil))
	must(t, err)
	return s
}

func (s *shop) do(ctx context.Context, key string, work func(context.Context, pgx.Tx) error, opts ...onceward.CallOption) error {
	_, err := pgxstore.DoTx(ctx, s.g, "op", key, func(ctx context.Context, tx pgx.Tx) (int, error) { return 1, work(ctx, tx) }, opts...)
	return err
}

// order returns work that inserts one order.
func (s *shop) order(name string) func(context.Context, pgx.Tx) error {
	return func(ctx context.Context, tx pgx.Tx) error {
		_, err := tx.Exec(ctx, "INSERT INTO "+s.orders+" VALUES ($1)", name)
		return err
	}
}

func (s *shop) wantOrders(t *testing.T, name string, want int) {
	t.Helper()
	var n int
	must(t, s.pool.QueryRow(t.Context(), "SELECT count(*) FROM "+s.orders+" WHERE name = $1", name).Scan(&n))
	if n != want {
		t.Errorf("%q has %d orders, want %d", name, n, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
