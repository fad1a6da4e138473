package bench

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql"
	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/bench/internal/versus"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/memstore"
	"github.com/onceward/onceward/store/sqlitestore"
	"github.com/onceward/onceward/store/sqlstore"
)

const fewKeys, manyKeys = 200_000, 2_000_000

// BenchmarkScale compares new calls on a store of many keys with those on one of a tenth
// as many. Each has a server of its own, with its default settings unless its name says otherwise.
func BenchmarkScale(b *testing.B) {
	database := func(b *testing.B, driver, dsn string, dialect sqlstore.Dialect) onceward.Store {
		db, err := sql.Open(driver, dsn)
		check(b, err)
		b.Cleanup(func() { check(b, db.Close()) })
		db.SetMaxIdleConns(10)
		store, err := sqlstore.New(b.Context(), db, dialect)
		return closed(b, store, err)
	}
	for name, open := range map[string]func(*testing.B) onceward.Store{
		"SQLite": func(b *testing.B) onceward.Store {
			store, err := sqlitestore.Open(b.Context(), filepath.Join(b.TempDir(), "keys.db"))
			return closed(b, store, err)
		},
		"Redis": func(b *testing.B) onceward.Store { return openRedis(b, testserver.Redis(b).URL) },
		"PostgreSQL": func(b *testing.B) onceward.Store {
			return database(b, "pgx", testserver.Postgres(b, "fsync=on").DSN, sqlstore.PostgreSQL)
		},
		"MariaDB": func(b *testing.B) onceward.Store {
			return database(b, "mysql", testserver.MariaDB(b).DSN, sqlstore.MySQL)
		},
		"MariaDB-1GiB": func(b *testing.B) onceward.Store {
			return database(b, "mysql", testserver.MariaDB(b, "--innodb-buffer-pool-size=1G").DSN, sqlstore.MySQL)
		},
	} {
		b.Run(name, func(b *testing.B) {
			many, few := fill(b, open(b), manyKeys), fill(b, open(b), fewKeys)
			// So that the stores are filled once, however often they are measured.
			b.Run("goroutines=64", func(b *testing.B) { versus.Run(b, 64, many, few) })
		})
	}
	b.Run("memory", scaleMemory)
}

type closingStore interface {
	onceward.Store
	io.Closer
}

// closed returns a store that has just been opened, and closes it after the benchmark.
func closed(b *testing.B, store closingStore, err error) onceward.Store {
	check(b, err)
	b.Cleanup(func() { check(b, store.Close()) })
	return store
}

// fill writes done records, and returns a side that makes calls with further keys.
func fill(b *testing.B, store onceward.Store, keys uint64) versus.Side {
	call := newCalls(b, store)
	check(b, call(b.Context(), 0))
	model, err := store.Get(b.Context(), "charge", uuidOf(0))
	check(b, err)
	var last atomic.Uint64
	var writers errgroup.Group
	for range 1024 {
		writers.Go(func() (err error) {
			for rec, n := model, last.Add(1); n < keys && err == nil; n = last.Add(1) {
				// Five passes in order leave an index as loose as scattered writes do, in far less time.
				place := n%(keys/5)*5 + n/(keys/5)
				rec.Key = fmt.Sprintf("%016x%020d", place*(math.MaxUint64/keys), n)
				_, err = store.Swap(b.Context(), 0, rec)
			}
			return err
		})
	}
	check(b, writers.Wait())
	return func(ctx context.Context, _ uint64) error { return call(ctx, last.Add(1)) }
}

// scaleMemory has only one store on the heap at a time, since they would share its collection.
func scaleMemory(b *testing.B) {
	const calls = 200_000
	var took [2]time.Duration
	for b.Loop() {
		for side, keys := range []uint64{manyKeys, fewKeys} {
			call := fill(b, memstore.New(), keys)
			runtime.GC()
			began := time.Now()
			for range calls {
				if err := call(b.Context(), 0); err != nil { // check would be a part of the time
					b.Fatal(err)
				}
			}
			took[side] += time.Since(began)
		}
	}
	versus.Report(b, "", float64(calls*b.N)/took[0].Seconds(), float64(calls*b.N)/took[1].Seconds())
}
