package sqlstore_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/sqlstore"
)

func doTx(ctx context.Context, g *onceward.Guard, key string, work func(context.Context) error) error {
	_, err := sqlstore.DoTx(ctx, g, "op", key, func(ctx context.Context, _ *sql.Tx) (int, error) { return 1, work(ctx) })
	return err
}

func nothing(context.Context) error { return nil }

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds")
	}
}

func transactionsQueuePastTheStoreTimeout(t *testing.T, d database) {
	skipIfShort(t)
	const timeout = 2 * time.Second
	r := d.replica(t, newTable())
	r.db.SetMaxOpenConns(3) // one seat
	g := r.guard(t, onceward.StoreTimeout(timeout))
	first := r.hold(t, 0, record("first", 1))

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := doTx(ctx, g, "impatient", nothing); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a caller whose context ended got %v", err)
	}
	together(t, 20, func(i int) error {
		if i == 0 {
			time.Sleep(timeout + timeout/4)
			return first.Rollback()
		}
		return doTx(t.Context(), g, strconv.Itoa(i), nothing)
	})
}

func nestedTransactionWithNoSeatFailsAtOnce(t *testing.T, d database) {
	r := d.replica(t, newTable())
	r.db.SetMaxOpenConns(3)
	g := r.guard(t, onceward.StoreTimeout(time.Minute))
	var nest func(context.Context) error
	nest = func(ctx context.Context) error { return doTx(ctx, g, onceward.CallFrom(ctx).Key()+"+", nest) }
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	if err := doTx(ctx, g, "k", nest); !errors.Is(err, onceward.ErrUnavailable) || !strings.Contains(err.Error(), "nested") {
		t.Errorf("got %v", err)
	}
}

func nestedTransactionsOutlastAFullPool(t *testing.T, d database) {
	const seats = 6 // of a pool of 8
	g := d.replica(t, newTable()).guard(t)
	var seated sync.WaitGroup
	seated.Add(seats)
	turns := make(chan struct{}, seats)
	together(t, 5*seats, func(i int) error {
		return doTx(t.Context(), g, strconv.Itoa(i), func(ctx context.Context) error {
			select {
			case turns <- struct{}{}:
				seated.Done()
				seated.Wait()
			default:
			}
			return doTx(ctx, g, fmt.Sprint("inner ", i), nothing)
		})
	})
}

// fillPool leaves n idle connections, and runs a statement on each.
func fillPool(t *testing.T, db *sql.DB, n int, statement string) {
	for range n {
		conn, err := db.Conn(t.Context())
		must(t, err)
		defer conn.Close()
		_, err = conn.ExecContext(t.Context(), statement)
		must(t, err)
	}
}

const postgresReadOnly = "SET default_transaction_read_only = on"

// As after a failover, the old connections cannot write, and new ones can.
func readOnlyConnectionsAreDropped(t *testing.T, d database) {
	r := d.replica(t, newTable())
	g := r.guard(t)
	large := record("large", 1)
	large.Data = make([]byte, 64<<10)
	for _, write := range []func() error{
		func() error { return r.write(t.Context(), 0, record("small", 1)) },
		func() error { return r.write(t.Context(), 0, large) },
		func() error { return doTx(t.Context(), g, "tx", nothing) },
	} {
		fillPool(t, r.db, 8, map[string]string{"pgx": postgresReadOnly, "mysql": "SET SESSION TRANSACTION READ ONLY"}[d.driver])
		must(t, write())
	}
}

func readOnlyConnectionsLeavePgxpool(t *testing.T, d database) {
	pool, err := pgxpool.New(t.Context(), d.with("pool_max_conns=4").dsn)
	must(t, err)
	t.Cleanup(pool.Close)
	r := d.replicaOn(t, stdlib.OpenDBFromPool(pool), newTable())
	fillPool(t, r.db, 4, postgresReadOnly)
	for range 4 {
		_ = r.write(t.Context(), 0, record("first", 1))
	}
	must(t, r.write(t.Context(), 0, record("k", 1)))
}

// The recipe is that of docs/transactions.md. A renewal is a write like the last one here.
func pgxRecipeLeavesRoomForRenewals(t *testing.T, d database) {
	pool, err := pgxpool.New(t.Context(), d.with("pool_max_conns=4").dsn)
	must(t, err)
	t.Cleanup(pool.Close)

	db := stdlib.OpenDB(*pool.Config().ConnConfig)
	db.SetMaxOpenConns(16)
	db.SetMaxIdleConns(16)

	t.Cleanup(func() { db.Close() })
	r := d.replicaOn(t, db, newTable())
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	for i := range 4 {
		r.hold(t, 0, record(strconv.Itoa(i), 1))
		conn, err := pool.Acquire(ctx) // the program's own queries
		must(t, err)
		defer conn.Release()
	}
	must(t, r.write(ctx, 0, record("renewed", 1)))
}

func demotedServerIsLeft(t *testing.T, d database) {
	owner := d.replica(t, newTable())
	app := d.asApp(t, owner, "SELECT, INSERT, UPDATE, DELETE").replica(t, owner.table)
	fillPool(t, app.db, 8, "SET @old = 1")
	run(t, owner.db, "SET GLOBAL read_only = 1")
	err := app.write(t.Context(), 0, record("k", 1))
	run(t, owner.db, "SET GLOBAL read_only = 0")
	if !isNotDone(err) {
		t.Errorf("a write to a read-only server got %v", err)
	}
	if number(t, app.db, "SELECT coalesce(@old, 0)") != 0 {
		t.Error("the pool has kept a connection to it")
	}
}

func duplicatesLeaveNoSessions(t *testing.T, d database) {
	skipIfShort(t)
	const keys = 4
	holder := d.replica(t, newTable())
	r := d.replica(t, holder.table)
	for i := range keys {
		holder.hold(t, 0, record(strconv.Itoa(i), 1))
	}
	together(t, 2*keys, func(i int) (err error) {
		if rec := record(strconv.Itoa(i/2), 2); i%2 == 0 {
			_, err = r.Swap(t.Context(), 0, rec)
		} else {
			_, _, err = d.replica(t, r.table).SwapTx(t.Context(), 0, rec)
		}
		return wantInProgress(err)
	})
	if n := number(t, r.db, "SELECT count(*) FROM information_schema.processlist WHERE id <> connection_id() AND info LIKE '%INSERT INTO `"+r.table+"%'"); n != 0 {
		t.Errorf("%d sessions still wait for a key", n)
	}
}

func resultOverThePacketIsNotKept(t *testing.T, d database) {
	skipIfShort(t)
	admin := d.connect(t)
	run(t, admin, "SET GLOBAL max_allowed_packet = 1048576")
	defer run(t, admin, "SET GLOBAL max_allowed_packet = DEFAULT")
	for _, params := range []string{"maxAllowedPacket=0", "interpolateParams=true", "maxAllowedPacket=67108864"} { // 0 asks the server
		r := d.with(params).replica(t, newTable())
		g, runs := r.guard(t), 0
		eventually(t, "a retry is told that the result was not kept", func() bool {
			_, err := onceward.Do(t.Context(), g, "op", "k", func(context.Context) (string, error) {
				runs++
				return strings.Repeat("x", 2<<20), nil
			})
			return errors.Is(err, onceward.ErrResultNotKept)
		})
		if runs != 1 {
			t.Errorf("%s: %d runs", params, runs)
		}
		_, err := sqlstore.DoTx(t.Context(), g, "op", "tx", func(context.Context, *sql.Tx) (string, error) { return strings.Repeat("x", 2<<20), nil })
		if !errors.Is(err, onceward.ErrCommit) || !strings.Contains(err.Error(), "max_allowed_packet") {
			t.Errorf("%s: a transaction got %v", params, err)
		}
		r.wantVersion(t, "tx", 0)
	}
}
