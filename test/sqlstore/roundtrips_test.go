package sqlstore_test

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
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/sqlstore"
)

type writeCounter struct {
	net.Conn
	writes *atomic.Int64
}

func (c writeCounter) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}

// They are BEGIN, the claim, SAVEPOINT, the work's statement, RELEASE, the result and COMMIT.
// Replays that come in a run take one each.
func takesSevenRoundTrips(t *testing.T, d database) {
	var writes atomic.Int64
	config, err := pgx.ParseConfig(d.dsn)
	must(t, err)
	config.DialFunc = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		return writeCounter{conn, &writes}, err
	}
	db := stdlib.OpenDB(*config)
	t.Cleanup(func() { db.Close() })
	db.SetMaxOpenConns(1)
	g := d.replicaOn(t, db, newTable()).guard(t)
	for _, want := range []int64{7, 1} {
		var counts []int64
		for i := range 5 { // the first prepares its statements, and another may meet a sweep
			writes.Store(0)
			must(t, doTx(t.Context(), g, strconv.Itoa(i), func(ctx context.Context) error {
				_, err := sqlstore.TxFrom(ctx).ExecContext(ctx, "SELECT 1")
				return err
			}))
			counts = append(counts, writes.Load())
		}
		if slices.Min(counts) != want {
			t.Errorf("calls took %v round trips, want %d", counts, want)
		}
	}
}

// Each replay has a new Guard, which claims a key without reading it.
func unreadReplaysWaitForNothing(t *testing.T, d database) {
	r := d.replica(t, newTable())
	r.db.SetMaxOpenConns(4) // two seats
	must(t, doTx(t.Context(), r.guard(t), "done", func(context.Context) error { return nil }))
	replay := func(when string, r replica) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		_, err := sqlstore.DoTx(ctx, r.guard(t), "op", "done", func(context.Context, *sql.Tx) (int, error) {
			return 0, errors.New("it ran again")
		}, onceward.Wait(0))
		if err != nil {
			t.Errorf("%s: %v", when, err)
		}
	}
	replay("alone", r)

	done, err := r.Get(t.Context(), "op", "done")
	must(t, err)
	r.hold(t, done.Version, record("done", 1))
	replay("with the key held in this process", r)
	replay("with the key held in another", d.replica(t, r.table))

	full := d.replica(t, r.table)
	full.db.SetMaxOpenConns(3) // one seat
	full.hold(t, 0, record("other", 1))
	replay("with no seat free", full)
}

// The work commits its claim, and opens a transaction of its own.
func resultIsStoredOnlyInTheClaimsTransaction(t *testing.T, d database) {
	r := d.replica(t, newTable())
	for _, key := range []string{"unread", "read"} {
		g := r.guard(t)
		if key == "read" { // a Guard that has just met a taken key reads the next
			_ = doTx(t.Context(), g, "unread", func(context.Context) error { return nil })
		}
		for _, want := range []error{onceward.ErrCommit, onceward.ErrDamaged} {
			err := doTx(t.Context(), g, key, func(ctx context.Context) error {
				return takeSteps(ctx, sqlstore.TxFrom(ctx), "COMMIT, BEGIN", "")
			})
			if !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", key, err, want)
			}
		}
	}
}

// Releasing the savepoint ends that mode, so that the result can be stored.
func readOnlyWorkIsStored(t *testing.T, d database) {
	r := d.replica(t, newTable())
	must(t, doTx(t.Context(), r.guard(t), "k", func(ctx context.Context) error {
		_, err := sqlstore.TxFrom(ctx).ExecContext(ctx, "SET TRANSACTION READ ONLY")
		return err
	}))
	rec, err := r.Get(t.Context(), "op", "k")
	if err != nil || rec.Version == 0 {
		t.Errorf("the key has the version %d, %v; want it stored", rec.Version, err)
	}
}
