package bench

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/bench/internal/versus"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/outbox"
	"github.com/onceward/onceward/store/pgxstore"
	"github.com/onceward/onceward/store/sqlitestore"
	"github.com/onceward/onceward/store/sqlstore"
)

// An outboxRig is an outbox with default settings.
type outboxRig struct {
	awaited
	db    *sql.DB
	guard *onceward.Guard
	box   *outbox.Outbox[job]
}

func guardOn(b *testing.B, driver, dsn string, dialect sqlstore.Dialect) (*onceward.Guard, *sql.DB) {
	var store onceward.Store
	var db *sql.DB
	if driver == "sqlite" {
		file, err := sqlitestore.Open(b.Context(), dsn)
		store, db = closed(b, file, err), file.DB()
	} else {
		var err error
		db, err = sql.Open(driver, dsn)
		check(b, err)
		b.Cleanup(func() { check(b, db.Close()) })
		db.SetMaxOpenConns(70)
		db.SetMaxIdleConns(70)
		table, err := sqlstore.New(b.Context(), db, dialect)
		store = closed(b, table, err)
	}
	g, err := onceward.New(store, onceward.Logger(nil))
	check(b, err)
	return g, db
}

func guardOnPool(b *testing.B, url string) (*onceward.Guard, *pgxpool.Pool) {
	pool, err := pgxpool.New(b.Context(), url+"&pool_max_conns=70")
	check(b, err)
	b.Cleanup(pool.Close)
	store, err := pgxstore.New(b.Context(), pool)
	g, err := onceward.New(closed(b, store, err), onceward.Logger(nil))
	check(b, err)
	return g, pool
}

func newOutboxRig(b *testing.B, driver, dsn string, dialect sqlstore.Dialect) *outboxRig {
	r := new(outboxRig)
	r.guard, r.db = guardOn(b, driver, dsn, dialect)
	return r.open(b)
}

func (r *outboxRig) open(b *testing.B) *outboxRig {
	box, err := outbox.Open(b.Context(), r.guard, "events", func(ctx context.Context, j job) error {
		if j.Payload == "stuck" {
			return onceward.Permanent(errors.New("refused"))
		}
		return r.run(ctx, j)
	})
	check(b, err)
	b.Cleanup(func() { check(b, box.Close()) })
	r.box = box
	return r
}

func (r *outboxRig) post(ctx context.Context, j job) error {
	_, err := r.box.Post(ctx, j)
	return err
}

func (r *outboxRig) postInOrder(ctx context.Context, j job) error {
	_, err := r.box.Post(ctx, j, outbox.InOrder(fmt.Sprint(j.N%1000)))
	return err
}

func (r *outboxRig) postInOwnTx(ctx context.Context, j job) error {
	tx, err := r.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if _, err := r.box.PostTx(ctx, tx, j); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}

// BenchmarkOutbox takes events from post until their function has run, beside River on the same server.
func BenchmarkOutbox(b *testing.B) {
	for name, post := range map[string]func(*outboxRig, context.Context, job) error{
		"post": (*outboxRig).post, "ordered": (*outboxRig).postInOrder, "own-tx": (*outboxRig).postInOwnTx,
	} {
		b.Run(name, func(b *testing.B) {
			url := testserver.Postgres(b, "fsync=on", "max_connections=200").URL
			r := newOutboxRig(b, "pgx", url, sqlstore.PostgreSQL)
			ours := r.side(func(ctx context.Context, j job) error { return post(r, ctx, j) })
			versus.Run(b, 64, ours, riverSide(b, url, name == "own-tx"))
		})
	}
	b.Run("own-pgx-tx", func(b *testing.B) {
		url := testserver.Postgres(b, "fsync=on", "max_connections=200").URL
		g, pool := guardOnPool(b, url)
		r := (&outboxRig{guard: g}).open(b)
		ours := r.side(func(ctx context.Context, j job) error {
			return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
				_, err := pgxstore.PostTx(ctx, r.box, tx, j)
				return err
			})
		})
		versus.Run(b, 64, ours, riverSide(b, url, true))
	})
}

// BenchmarkOutboxIdle measures a replica with nothing to do: its queries, and the median
// delay from a commit to the event's start, when it posted the event and when another did.
func BenchmarkOutboxIdle(b *testing.B) {
	server := testserver.Postgres(b, "fsync=on", "log_statement=all")
	r := newOutboxRig(b, "pgx", server.URL, sqlstore.PostgreSQL)
	const quiet = 5 * time.Second
	time.Sleep(time.Second)
	before := strings.Count(server.Log(), "LOG:")
	time.Sleep(quiet)
	queries := strings.Count(server.Log(), "LOG:") - before

	elsewhere, err := outbox.Open[job](b.Context(), r.guard, "events", nil, outbox.Paused())
	check(b, err)
	defer elsewhere.Close()
	posts := map[string]func(context.Context, job) error{
		"post-ms": r.post, "own-tx-ms": r.postInOwnTx,
		"elsewhere-ms": func(ctx context.Context, j job) error { _, err := elsewhere.Post(ctx, j); return err },
	}
	delays := map[string][]time.Duration{}
	for b.Loop() {
		for unit, post := range posts {
			for range 3 {
				time.Sleep(600*time.Millisecond + rand.N(250*time.Millisecond)) // until its polls have slowed
				var committed time.Time
				check(b, r.side(func(ctx context.Context, j job) error {
					defer func() { committed = time.Now() }()
					return post(ctx, j)
				})(b.Context(), 1))
				delays[unit] = append(delays[unit], time.Since(committed))
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(queries)/quiet.Seconds(), "queries/s")
	for unit, all := range delays {
		slices.Sort(all)
		b.ReportMetric(all[len(all)/2].Seconds()*1000, unit)
	}
}

// BenchmarkOutboxBacklog compares an outbox that holds a million events, none of which
// can run, with an empty one. Each has a server of its own. Half of the new events have an order key.
func BenchmarkOutboxBacklog(b *testing.B) {
	for name, open := range map[string]func(*testing.B) *outboxRig{
		"SQLite": func(b *testing.B) *outboxRig {
			return newOutboxRig(b, "sqlite", filepath.Join(b.TempDir(), "app.db"), sqlstore.SQLite)
		},
		"PostgreSQL": func(b *testing.B) *outboxRig {
			return newOutboxRig(b, "pgx", testserver.Postgres(b, "fsync=on").URL, sqlstore.PostgreSQL)
		},
		"MariaDB": func(b *testing.B) *outboxRig {
			return newOutboxRig(b, "mysql", testserver.MariaDB(b).DSN, sqlstore.MySQL)
		},
	} {
		b.Run(name, func(b *testing.B) {
			full, empty := open(b), open(b)
			full.fillBacklog(b)
			b.Run("goroutines=64", func(b *testing.B) {
				versus.Run(b, 64, full.mixedSide(), empty.mixedSide())
				var heap runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&heap)
				b.ReportMetric(float64(heap.HeapAlloc)/1e6, "heap-MB")
			})
		})
	}
}

func (r *outboxRig) mixedSide() versus.Side {
	return r.side(func(ctx context.Context, j job) error {
		if j.N%2 == 0 {
			return r.postInOrder(ctx, j)
		}
		return r.post(ctx, j)
	})
}

// fillBacklog leaves a third of the events delayed, a third failed, and a third behind one that has failed.
func (r *outboxRig) fillBacklog(b *testing.B) {
	const events = 1_000_000
	_, err := r.box.Post(b.Context(), job{Payload: "stuck"}, outbox.InOrder("stuck"))
	check(b, err)
	var last atomic.Uint64
	var posters errgroup.Group
	for range 512 {
		posters.Go(func() (err error) {
			for n := last.Add(1); n <= events && err == nil; n = last.Add(1) {
				_, err = r.box.Post(b.Context(), job{N: n}, [...]outbox.PostOption{outbox.InOrder("stuck"), outbox.After(time.Hour), outbox.After(24 * time.Hour)}[n%3])
			}
			return err
		})
	}
	check(b, posters.Wait())
	// Failing them one by one would take many minutes.
	_, err = r.db.ExecContext(b.Context(), `UPDATE onceward_records_outbox SET state = 2, due = posted, attempts = 1 WHERE not_before - posted > 80000000`)
	check(b, err)
	for unsorted := 1; unsorted > 0; time.Sleep(time.Second) { // or the other side would share its cores with that work
		check(b, r.db.QueryRowContext(b.Context(), `SELECT count(*) FROM onceward_records_outbox WHERE state = 3`).Scan(&unsorted))
	}
}
