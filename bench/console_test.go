package bench

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/bench/internal/versus"
	"github.com/onceward/onceward/internal/operator/keys"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/store/sqlitestore"
	"github.com/onceward/onceward/store/sqlstore"
)

// A seeder returns a Guard whose store has the keys order-0000001 to n, each twentieth in doubt.
// It has the server copy two real records, which is far quicker than to write each.
type seeder func(b *testing.B, n int) *onceward.Guard

// BenchmarkConsole compares what the console reads from a store with 100,000 keys in doubt among
// 2 million, and from one with a tenth of both.
func BenchmarkConsole(b *testing.B) {
	for name, seed := range map[string]seeder{"SQLite": seedSQLite, "PostgreSQL": seedPostgres, "MariaDB": seedMariaDB, "Redis": seedRedis} {
		b.Run(name, func(b *testing.B) {
			many, few := seed(b, manyKeys), seed(b, fewKeys)
			b.Run("first-page", func(b *testing.B) { versus.Run(b, 1, firstPage(many), firstPage(few)) })
			b.Run("search", func(b *testing.B) { versus.Run(b, 1, search(many, manyKeys), search(few, fewKeys)) })
		})
	}
}

func firstPage(g *onceward.Guard) versus.Side {
	return func(ctx context.Context, _ uint64) error {
		page, err := keys.Search(ctx, g, keys.Request{Filter: keys.Filter{State: onceward.StateInDoubt}, Limit: 50})
		if err == nil && len(page.Records) != 50 {
			err = fmt.Errorf("the page has %d keys", len(page.Records))
		}
		return err
	}
}

// search looks for one key in doubt after another, under any name and caller, to the last page.
func search(g *onceward.Guard, among uint64) versus.Side {
	return func(ctx context.Context, n uint64) error {
		req := keys.Request{Filter: keys.Filter{State: onceward.StateInDoubt}, Text: fmt.Sprintf("order-%07d", n*7919*20%among+20)}
		var found []keys.Record
		for more := true; more; more = req.Cursor != "" {
			page, err := keys.Search(ctx, g, req)
			if err != nil {
				return err
			}
			found, req.Cursor = append(found, page.Records...), page.Next
		}
		if len(found) != 1 || !found[0].Exact {
			return fmt.Errorf("%s has %d records", req.Text, len(found))
		}
		return nil
	}
}

// withModels writes the two records to copy, under the name "model".
func withModels(b *testing.B, store onceward.Store) *onceward.Guard {
	g, err := onceward.New(store, onceward.Logger(nil))
	check(b, err)
	for _, key := range []string{"done", "doubt"} {
		call, err := g.Begin(b.Context(), "model", key, onceward.Note("POST /orders"))
		check(b, err)
		call.Doubt("the upstream timed out")
	}
	entry, err := g.Get(b.Context(), "model", "done")
	check(b, err)
	verdict, err := oncehttp.Happened(201, nil, []byte(`{"id":7}`))
	check(b, err)
	check(b, g.Resolve(b.Context(), entry, verdict))
	return g
}

// copyModels takes SQL for the numbers n, and for the key of each.
func copyModels(b *testing.B, db *sql.DB, numbers, name, key string) {
	_, err := db.ExecContext(b.Context(), `INSERT INTO onceward_records
		SELECT `+name+`, `+key+`, n, unfinished, ttl, written, expires, data
		FROM (`+numbers+`) numbers CROSS JOIN (SELECT * FROM onceward_records LIMIT 2) models WHERE unfinished = (n % 20 = 0)`)
	check(b, err)
}

// ofCaller is what follows a client's key in the store.
var ofCaller = oncehttp.JoinKey("", "ann")

func seedSQLite(b *testing.B, n int) *onceward.Guard {
	store, err := sqlitestore.Open(b.Context(), filepath.Join(b.TempDir(), "keys.db"))
	g := withModels(b, closed(b, store, err))
	copyModels(b, store.DB(), fmt.Sprintf(`WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < %d) SELECT n FROM s`, n),
		`CAST('http' AS BLOB)`, `CAST(format('order-%07d', n) || '`+ofCaller+`' AS BLOB)`)
	return g
}

func seedPostgres(b *testing.B, n int) *onceward.Guard {
	g, db := serverWithModels(b, "pgx", testserver.Postgres(b).DSN, sqlstore.PostgreSQL)
	copyModels(b, db, fmt.Sprintf(`SELECT generate_series(1, %d) AS n`, n),
		`'http'`, `convert_to('order-' || lpad(n::text, 7, '0') || '`+ofCaller+`', 'UTF8')`)
	_, err := db.ExecContext(b.Context(), "VACUUM ANALYZE onceward_records") // as the server would, midway through the turns
	check(b, err)
	return g
}

func seedMariaDB(b *testing.B, n int) *onceward.Guard {
	g, db := serverWithModels(b, "mysql", testserver.MariaDB(b).DSN, sqlstore.MySQL)
	copyModels(b, db, fmt.Sprintf(`SELECT seq AS n FROM seq_1_to_%d`, n), `'http'`, `CONCAT('order-', LPAD(n, 7, '0'), '`+ofCaller+`')`)
	return g
}

func serverWithModels(b *testing.B, driver, dsn string, dialect sqlstore.Dialect) (*onceward.Guard, *sql.DB) {
	db, err := sql.Open(driver, dsn)
	check(b, err)
	b.Cleanup(func() { check(b, db.Close()) })
	store, err := sqlstore.New(b.Context(), db, dialect)
	return withModels(b, closed(b, store, err)), db
}

func seedRedis(b *testing.B, n int) *onceward.Guard {
	const batch = 10_000
	url := testserver.Redis(b, "--appendonly", "no").URL
	g := withModels(b, openRedis(b, url))
	options, err := redis.ParseURL(url)
	check(b, err)
	client := redis.NewClient(options)
	b.Cleanup(func() { check(b, client.Close()) })
	for first := 1; first <= n; first += batch {
		check(b, client.Eval(b.Context(), `for n = tonumber(ARGV[1]), tonumber(ARGV[2]) do
				redis.call('COPY', n % 20 == 0 and KEYS[1] or KEYS[2], string.format('onceward:http:order-%07d%%1F%s', n, ARGV[3]))
			end return 1`, []string{"onceward:model:doubt", "onceward:model:done"}, first, first+batch-1, keys.CallerOf("ann")).Err())
	}
	return g
}
