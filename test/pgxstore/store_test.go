package pgxstore_test

import (
	"context"
	"database/sql"
	"errors"
	"net"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/outbox"
	"github.com/onceward/onceward/store/pgxstore"
	"github.com/onceward/onceward/store/sqlstore"
	"github.com/onceward/onceward/store/storetest"
)

func keepsTheContract(t *testing.T, s *shop) {
	storetest.Run(t, func(*testing.T) onceward.Store { return s.store })
}

func keepsTheRulesOfTransactions(t *testing.T, s *shop) {
	storetest.RunTx(t, s.store, storetest.Work{
		Write: func(ctx context.Context, mark string) error { return s.order(mark)(ctx, pgxstore.TxFrom(ctx)) },
		Written: func(ctx context.Context, mark string) (found bool, err error) {
			err = s.pool.QueryRow(ctx, "SELECT count(*) > 0 FROM "+s.orders+" WHERE name = $1", mark).Scan(&found)
			return found, err
		},
	})
}

func sharesKeysWithSqlstore(t *testing.T, s *shop) {
	db, err := sql.Open("pgx", s.url)
	must(t, err)
	defer db.Close()
	store, err := sqlstore.New(t.Context(), db, sqlstore.PostgreSQL, sqlstore.Table(s.table))
	must(t, err)
	defer store.Close()
	g, err := onceward.New(store, onceward.Logger(nil))
	must(t, err)

	type adapter func(key string, work func() string) (string, error)
	viaPgx := func(key string, work func() string) (string, error) {
		return pgxstore.DoTx(t.Context(), s.g, "op", key, func(context.Context, pgx.Tx) (string, error) { return work(), nil }, onceward.Wait(0))
	}
	viaSQL := func(key string, work func() string) (string, error) {
		return sqlstore.DoTx(t.Context(), g, "op", key, func(context.Context, *sql.Tx) (string, error) { return work(), nil }, onceward.Wait(0))
	}
	for key, adapters := range map[string][2]adapter{"pgx first": {viaPgx, viaSQL}, "sql first": {viaSQL, viaPgx}} {
		duplicate := func() (string, error) { return adapters[1](key, func() string { return "second" }) }
		_, err := adapters[0](key, func() string {
			if _, err := duplicate(); !errors.Is(err, onceward.ErrInProgress) {
				t.Errorf("%s: a duplicate of the running call got %v", key, err)
			}
			return "first"
		})
		must(t, err)
		if got, err := duplicate(); got != "first" {
			t.Errorf("%s: the replay was %q, %v", key, got, err)
		}
	}
}

func eventsCommitWithTheirTransaction(t *testing.T, s *shop) {
	ctx, done := t.Context(), make(chan string, 16)
	box, err := outbox.Open(ctx, s.g, "events", func(_ context.Context, event string) error {
		done <- event
		return nil
	})
	must(t, err)
	defer box.Close()
	for event, fail := range map[string]error{"kept": nil, "dropped": errors.New("no")} {
		inCall := s.do(ctx, event, func(ctx context.Context, _ pgx.Tx) error {
			_, err := box.Post(ctx, "call "+event)
			must(t, err)
			return fail
		})
		inOwn := pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
			_, err := pgxstore.PostTx(ctx, box, tx, "own "+event, outbox.InOrder("k"))
			must(t, err)
			return fail
		})
		if !errors.Is(inCall, fail) || !errors.Is(inOwn, fail) {
			t.Fatal(inCall, inOwn)
		}
	}
	_, err = box.Post(ctx, "alone")
	must(t, err)
	must(t, box.Drain(ctx))
	var got []string
	for len(done) > 0 {
		got = append(got, <-done)
	}
	slices.Sort(got)
	if !slices.Equal(got, []string{"alone", "call kept", "own kept"}) {
		t.Errorf("delivered %q", got)
	}
}

func transactionsLeaveRoomInThePool(t *testing.T, s *shop) {
	var last *onceward.Call
	for i := range 3 {
		call, err := s.g.Begin(t.Context(), "op", strconv.Itoa(i), onceward.InTx())
		must(t, err)
		defer call.Release()
		last = call
	}
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := s.do(ctx, "queued", s.order("queued")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a fourth transaction on five connections got %v", err)
	}
	must(t, s.do(last.Context(), "nested", func(ctx context.Context, _ pgx.Tx) error {
		_, err := onceward.Do(ctx, s.g, "op", "plain", func(context.Context) (int, error) { return 1, nil })
		return err
	}))
}

func badConnectionsAreReplaced(t *testing.T, s *shop) {
	for key, spoil := range map[string]func(*pgx.Conn) error{
		"cut": func(conn *pgx.Conn) error { return conn.PgConn().Conn().Close() },
		"read-only": func(conn *pgx.Conn) error {
			_, err := conn.Exec(t.Context(), "SET default_transaction_read_only = on")
			return err
		},
	} {
		s := open(t, s.url, s.table, func(c *pgxpool.Config) { c.MaxConns = 1 })
		must(t, s.pool.AcquireFunc(t.Context(), func(conn *pgxpool.Conn) error { return spoil(conn.Conn()) }))
		rec := onceward.Record{Name: "op", Key: key, Version: 1}
		_, tx, err := s.store.SwapTx(t.Context(), 0, rec)
		must(t, err)
		must(t, tx.Commit(t.Context(), rec))
	}
}

type countedConn struct {
	net.Conn
	writes *atomic.Int64
}

func (c countedConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}

// They are the claim, the work's statement and the commit. Replays that come in a run take one each.
func takesThreeRoundTrips(t *testing.T, s *shop) {
	var writes atomic.Int64
	s = open(t, s.url, s.table, func(c *pgxpool.Config) {
		c.MaxConns = 1
		c.ConnConfig.DialFunc = func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, addr)
			return countedConn{conn, &writes}, err
		}
	})
	for _, want := range []int64{3, 1} {
		var counts []int64
		for i := range 5 { // the first prepares its statements, and another may meet a sweep
			writes.Store(0)
			must(t, s.do(t.Context(), strconv.Itoa(i), s.order("k")))
			counts = append(counts, writes.Load())
		}
		if slices.Min(counts) != want {
			t.Errorf("calls took %v round trips, want %d", counts, want)
		}
	}
}
