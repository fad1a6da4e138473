package bench

import (
	"database/sql"
	"fmt"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/onceward/onceward/bench/internal/versus"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/sqlstore"
)

// BenchmarkPostgreSQL compares shared statements with two autocommit statements a
// call. The peer has the same schema, prepared statements, and a connection for
// each goroutine.
func BenchmarkPostgreSQL(b *testing.B) {
	for _, goroutines := range []int{1, 64} {
		b.Run(fmt.Sprintf("goroutines=%d", goroutines), func(b *testing.B) {
			db, err := sql.Open("pgx", testserver.Postgres(b, "fsync=on").URL)
			check(b, err)
			b.Cleanup(func() { check(b, db.Close()) })
			db.SetMaxOpenConns(goroutines)
			db.SetMaxIdleConns(goroutines)

			store, err := sqlstore.New(b.Context(), db, sqlstore.PostgreSQL)
			versus.Run(b, goroutines, newCalls(b, closed(b, store, err)), newCalls(b, plainPostgres(b, db)))
		})
	}
}

func plainPostgres(b *testing.B, db *sql.DB) plainStore {
	schema, err := sqlstore.Schema(sqlstore.PostgreSQL, sqlstore.Table("plain"))
	check(b, err)
	_, err = db.ExecContext(b.Context(), schema)
	check(b, err)

	prepare := func(query string) *sql.Stmt {
		stmt, err := db.PrepareContext(b.Context(), query)
		check(b, err)
		b.Cleanup(func() { check(b, stmt.Close()) })
		return stmt
	}
	const now = `(date_part('epoch', now()) * 1000)::int8`
	return plainStore{
		insert: prepare(`INSERT INTO plain (name, key, version, unfinished, ttl, written, expires, data)
			VALUES ($1, $2, $3, $4, $5, ` + now + `, ` + now + ` + nullif($5::int8, 0) / 1000000, $6) ON CONFLICT DO NOTHING`),
		update: prepare(`UPDATE plain SET version = $3, unfinished = $4, ttl = $5, written = ` + now + `,
			expires = ` + now + ` + nullif($5::int8, 0) / 1000000, data = $6 WHERE name = $1 AND key = $2 AND version = $7`),
	}
}
