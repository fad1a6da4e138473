package sqlstore_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/sqlstore"
)

func isNotDone(err error) bool {
	marked := reflect.TypeOf(onceward.NotDone(errors.ErrUnsupported))
	for ; err != nil; err = errors.Unwrap(err) {
		if reflect.TypeOf(err) == marked {
			return true
		}
	}
	return false
}

func wantInProgress(err error) error {
	if !errors.Is(err, onceward.ErrInProgress) || !isNotDone(err) {
		return errors.Join(errors.New("want ErrInProgress, marked NotDone"), err)
	}
	return nil
}

// The keys stay held throughout, so a write that waited for one would time out.
func heldKeysStallNoOthers(t *testing.T, d database) {
	holder := d.replica(t, newTable())
	r := d.replica(t, holder.table)
	holder.hold(t, 0, record("32-new", 1))
	must(t, holder.write(t.Context(), 0, record("32-old", 1)))
	holder.hold(t, 1, record("32-old", 2))

	stranger := d.replica(t, newTable())
	must(t, stranger.write(t.Context(), 0, record("32-new", 1))) // the same key in another table

	// An operator's forgotten transaction holds a third.
	must(t, holder.write(t.Context(), 0, onceward.Record{Name: "op", Key: "32-stuck", Version: 7}))
	operator, err := holder.db.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	must(t, err)
	defer func() { must(t, operator.Rollback()) }()
	column := map[string]string{"pgx": "key", "mysql": "`key`"}[d.driver]
	_, err = operator.ExecContext(t.Context(), "UPDATE "+r.table+" SET ttl = 1 WHERE name = 'op' AND "+column+" = '32-stuck'")
	must(t, err)

	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	var pestering atomic.Int32
	held := []onceward.Record{record("32-new", 0), record("32-old", 1), record("32-stuck", 7)}
	pestering.Store(int32(len(held)))
	together(t, 32, func(i int) error {
		if i < len(held) {
			defer pestering.Add(-1)
			return errors.Join(
				wantInProgress(r.write(ctx, held[i].Version, record(held[i].Key, 9))),
				wantInProgress(r.write(ctx, held[i].Version, record(held[i].Key, 9))))
		}
		for n := 0; pestering.Load() > 0; n++ {
			key := fmt.Sprintf("%d-%d", n, i)
			if err := errors.Join(r.write(ctx, 0, record(key, 1)), r.write(ctx, 1, record(key, 2))); err != nil {
				return err
			}
		}
		return nil
	})
}

// With no connection free, two writes fill the lanes and the rest make one batch.
func oneKeyTwiceInABatch(t *testing.T, d database) {
	r := d.replica(t, newTable())
	r.db.SetMaxOpenConns(1)
	for round := range 5 {
		conn, err := r.db.Conn(t.Context())
		must(t, err)
		waits := r.db.Stats().WaitCount
		var writers sync.WaitGroup
		for i := range 2 {
			writers.Go(func() { _ = r.write(t.Context(), 0, record(fmt.Sprint("filler", round, i), 1)) })
		}
		eventually(t, "the lanes are full", func() bool { return r.db.Stats().WaitCount >= waits+2 })

		key := strconv.Itoa(round)
		var got [8]onceward.Record
		var errs [len(got)]error
		var started atomic.Int32
		for i := range uint64(len(got)) {
			writers.Go(func() {
				started.Add(1)
				got[i], errs[i] = r.Swap(t.Context(), 0, record(key, i+1))
			})
		}
		eventually(t, "all have started", func() bool { return int(started.Load()) == len(got) })
		must(t, conn.Close())
		writers.Wait()
		must(t, errors.Join(errs[:]...))
		for _, rec := range got {
			r.wantVersion(t, key, rec.Version)
		}
	}
}

// Batches from three replicas mix claims, updates and deletes of the same few keys.
func replicasAgreeOnOneWinner(t *testing.T, d database) {
	table := newTable()
	replicas := []replica{d.replica(t, table), d.replica(t, table), d.replica(t, table)}
	var versions atomic.Uint64
	var owners [4]atomic.Bool
	var wins atomic.Int32
	together(t, 24, func(i int) error {
		r := replicas[i%len(replicas)]
		for n := range 15 {
			k := (i + n) % len(owners)
			claim, done := record(strconv.Itoa(k), versions.Add(1)), record(strconv.Itoa(k), versions.Add(1))
			switch got, err := r.Swap(t.Context(), 0, claim); {
			case err != nil:
				return err
			case got.Version == 0:
				return errors.New("a claim lost to nothing")
			case got.Version != claim.Version:
				continue
			}
			wins.Add(1)
			if owners[k].Swap(true) {
				return errors.New("two claims won")
			}
			if err := r.write(t.Context(), claim.Version, done); err != nil {
				return err
			}
			owners[k].Store(false)
			if deleted, err := r.Delete(t.Context(), "op", done.Key, done.Version); !deleted {
				return errors.Join(errors.New("not deleted"), err)
			}
		}
		return nil
	})
	if int(wins.Load()) < len(owners) {
		t.Errorf("only %d claims won", wins.Load())
	}
}

// The store would retry a deadlock unseen, so the server counts them.
func newKeysDoNotDeadlock(t *testing.T, d database) {
	table := newTable()
	replicas := []replica{d.replica(t, table), d.replica(t, table)}
	const deadlocks = "SELECT count FROM information_schema.innodb_metrics WHERE name = 'lock_deadlocks'"
	before := number(t, replicas[0].db, deadlocks)
	together(t, 64, func(i int) (err error) {
		r := replicas[i%2]
		for n := 0; n < 6 && err == nil; n++ {
			key := fmt.Sprintf("%d-%d", n, i)
			if i%8 > 1 {
				err = errors.Join(r.write(t.Context(), 0, record(key, 1)), r.write(t.Context(), 1, record(key, 2)))
				continue
			}
			var tx onceward.Tx
			if _, tx, err = r.SwapTx(t.Context(), 0, record(key, 1)); err == nil {
				err = tx.Commit(t.Context(), record(key, 2))
			}
		}
		return err
	})
	if n := number(t, replicas[0].db, deadlocks) - before; n != 0 {
		t.Errorf("%d deadlocks", n)
	}
}

func sweeperSkipsHeldRows(t *testing.T, d database) {
	r := d.replica(t, newTable())
	must(t, r.write(t.Context(), 0, record("kept", 1)))
	together(t, 300, func(i int) error {
		rec := record(strconv.Itoa(i), 1)
		rec.TTL = time.Millisecond
		return r.write(t.Context(), 0, rec)
	})
	eventually(t, "they expire", func() bool {
		page, _, err := r.List(t.Context(), onceward.Query{}, "")
		return err == nil && len(page) == 1
	})
	tx := r.hold(t, 0, record("0", 2)) // over an expired row

	d.replica(t, r.table) // starts with a sweep
	eventually(t, "the rest is swept", func() bool { return number(t, r.db, "SELECT count(*) FROM "+r.table) <= 2 })
	must(t, tx.Commit(t.Context(), record("0", 3)))
	r.wantVersion(t, "0", 3)
	r.wantVersion(t, "kept", 1)
}

func lostRepliesAreNotCalledNotDone(t *testing.T, d database) {
	direct := d.replica(t, newTable())
	relay := testserver.StartRelay(t, d.server.Addr)
	d.dsn = relay.Via(d.dsn)
	r := d.replica(t, direct.table)

	var stop atomic.Bool
	var cutter sync.WaitGroup
	cutter.Go(func() {
		for ; !stop.Load(); time.Sleep(7 * time.Millisecond) {
			relay.Cut()
		}
	})
	var failures atomic.Int32
	defer cutter.Wait()
	defer stop.Store(true)
	together(t, 16, func(i int) error {
		for n := 0; n < 5000 && failures.Load() < 400; n++ {
			key := fmt.Sprintf("%d-%d", i, n)
			err := r.write(t.Context(), 0, record(key, 1))
			if err != nil {
				failures.Add(1)
			}
			got, getErr := direct.Get(t.Context(), "op", key)
			if getErr != nil || (err == nil && got.Version == 0) || (isNotDone(err) && got.Version != 0) {
				return fmt.Errorf("%s has version %d after: %w", key, got.Version, errors.Join(err, getErr))
			}
		}
		return nil
	})
	if failures.Load() == 0 {
		t.Error("no write met a fault")
	}
}

func writersQueueBehindATransaction(t *testing.T, d database) {
	r := d.replica(t, newTable())
	otherProcess := d.replica(t, r.table)
	tx := r.hold(t, 0, record("held", 1))
	for _, r := range []*sqlstore.Store{r.Store, otherProcess.Store} {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		_, _, err := r.SwapTx(ctx, 0, record("other", 1))
		cancel()
		if err == nil || errors.Is(err, onceward.ErrInProgress) {
			t.Errorf("got %v, want a wait for the write lock", err)
		}
	}
	together(t, 3, func(i int) error {
		if i == 2 {
			return tx.Commit(t.Context(), record("held", 2))
		}
		return []replica{r, otherProcess}[i].write(t.Context(), 0, record(strconv.Itoa(i), 1))
	})
}
