package sqlstore

import (
	"database/sql"
	"strings"

	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/store/internal/postgres"
	"github.com/onceward/onceward/store/internal/sqlerr"
)

// PostgreSQL is the dialect of PostgreSQL 12 and later. It is tested with
// PostgreSQL 15 and pgx. The driver's errors must have a SQLState method.
var PostgreSQL = Dialect{
	kind:       database.PostgreSQL,
	statements: postgresStatements,
	open:       openPostgres,
	retry:      sqlerr.Retry,
	setup:      &sql.TxOptions{Isolation: sql.LevelReadCommitted},
	hangUp:     postgres.HangUp,
	ending:     postgresEnding,
}

const postgresColumns = `name, key, version, unfinished, ttl, ` + postgres.Now + ` - written AS age, data`

// A LIMIT is hidden in a subquery here and in the sweep. If the planner expects fewer
// rows than the limit, it may read and sort all that are left, for every page.
func postgresStatements(table string) statements {
	named := strings.NewReplacer("$table", table).Replace
	return statements{
		lockSchema: named(`SELECT pg_advisory_xact_lock(hashtextextended('onceward $table', 0))`),
		hasSchema:  named(`SELECT count(*) FROM pg_class WHERE relname = '$table_schema' AND pg_table_is_visible(oid)`),
		create: []string{
			named(`CREATE TABLE "$table" (
				name       bytea NOT NULL,
				key        bytea NOT NULL,
				version    bigint NOT NULL,
				unfinished boolean NOT NULL,
				ttl        bigint NOT NULL,
				written    bigint NOT NULL,
				expires    bigint,
				data       bytea NOT NULL,
				PRIMARY KEY (name, key))`),
			named(`CREATE INDEX $table_expiry ON "$table" (expires) WHERE expires IS NOT NULL`),
			named(`CREATE INDEX $table_unfinished ON "$table" (name, key) WHERE unfinished`),
			named(`CREATE TABLE $table_schema (version integer PRIMARY KEY)`),
			named(`INSERT INTO $table_schema VALUES (1)`),
		},
		// Some tables have their index of unfinished records on name alone.
		hasNarrowIndex: named(`SELECT FROM pg_index WHERE indrelid = '"$table"'::regclass AND indisvalid
			AND pg_get_expr(indpred, indrelid) = 'unfinished' HAVING max(indnatts) = 1`),
		widenIndex: named(`CREATE INDEX CONCURRENTLY ON "$table" (name, key) WHERE unfinished; DROP INDEX CONCURRENTLY $table_unfinished`),
		get:        named(`SELECT ` + postgresColumns + ` FROM "$table" r WHERE name = $1 AND key = $2 AND ` + postgres.Live),
		list: func(s span) (string, []any) {
			where := `(name, key) >= ($1, $2)`
			if s.oneName {
				where = `name = $1 AND key >= $2`
			}
			if s.unfinished {
				where += ` AND unfinished`
			}
			// The server sends no more than a page, however large the results.
			return named(`SELECT ` + postgresColumns + ` FROM (
					SELECT *, sum(length(data)) OVER (ORDER BY name, key) - length(data) AS earlier FROM (
						SELECT * FROM "$table" r WHERE ` + where + ` AND key >= $3 AND key < $4 AND ` + postgres.Live + `
						ORDER BY name, key LIMIT (SELECT $5::int8)) r) r
					WHERE earlier < $6::int8 ORDER BY name, key`),
				[]any{s.name, s.key, s.prefix, s.beyond, pageRecords, pageBytes}
		},
		firstName: named(`SELECT name FROM "$table" WHERE name >= $1 ORDER BY name LIMIT 1`),
	}
}

// postgresWrites are those outside a user's transaction. Package postgres tells how they lock.
type postgresWrites struct {
	// swap applies any changes, and yields a row for each that it does not write.
	swap string // see packChanges; then the lock timeout

	// claim and replace are cheaper for a lone change, but may leave it undecided.
	claim   string // a change's row, lock, lock timeout; yields the live record
	replace string // the same, then the old version

	sweep string // the least expiry; yields the greatest that it deleted
}

func newPostgresWrites(table string) postgresWrites {
	const (
		free = `pg_try_advisory_xact_lock_shared($8::int8` + postgres.PerTable + `) AND set_config('lock_timeout', $9, true) IS NOT NULL`

		// Subqueries hide the size of the batch, so that one plan serves all.
		given = `SELECT i, substr($1::bytea, a, b - a) AS name, substr($1::bytea, b, c - b) AS key, version,
				unfinished = 1 AS unfinished, ttl, life, substr($1::bytea, c, d - c) AS data, expected, lock
			FROM unnest((SELECT $2::int4[]), (SELECT $3::int4[]), (SELECT $4::int4[]), (SELECT $5::int4[]), (SELECT $6::int8[]),
				(SELECT $7::int4[]), (SELECT $8::int8[]), (SELECT $9::int8[]), (SELECT $10::int8[]), (SELECT $11::int8[]))
			WITH ORDINALITY AS packed(a, b, c, d, version, unfinished, ttl, life, expected, lock, i)`

		// All inserts come before any update, and each in key order, so two batches
		// cannot wait for each other. ANY rules out a hash join, which the server would
		// pick for a small table and keep as it grows.
		swap = `WITH given AS (` + given + `), op AS MATERIALIZED (
				SELECT *, pg_try_advisory_xact_lock_shared(lock` + postgres.PerTable + `) AS free FROM given
				WHERE i > 1 OR set_config('lock_timeout', $12, true) IS NOT NULL
			), inserted AS (
				INSERT INTO "$table" (name, key, version, unfinished, ttl, written, expires, data)
				SELECT name, key, version, unfinished, ttl, ` + postgres.Now + `, ` + postgres.Now + ` + nullif(life, 0), data
				FROM op WHERE free AND expected = 0
				ON CONFLICT (name, key) DO NOTHING RETURNING name, key
			), rest AS MATERIALIZED (
				SELECT * FROM op WHERE (name, key) NOT IN (SELECT name, key FROM inserted)
			), updated AS (
				UPDATE "$table" r SET version = op.version, unfinished = op.unfinished, ttl = op.ttl,
					written = ` + postgres.Now + `, expires = ` + postgres.Now + ` + nullif(op.life, 0), data = op.data
				FROM rest op WHERE op.free AND r.name = ANY (ARRAY[op.name]) AND r.key = ANY (ARRAY[op.key])
					AND op.expected = CASE WHEN ` + postgres.Live + ` THEN r.version ELSE 0 END
				RETURNING op.i
			)
			SELECT op.name, op.key, coalesce(r.version, 0), r.unfinished IS TRUE, coalesce(r.ttl, 0), coalesce(r.age, 0), r.data, op.i, op.free
			FROM rest op LEFT JOIN LATERAL (
				SELECT ` + postgresColumns + ` FROM "$table" r WHERE r.name = op.name AND r.key = op.key AND ` + postgres.Live + ` LIMIT 1
			) r ON true WHERE op.i NOT IN (SELECT i FROM updated)`
	)
	named := strings.NewReplacer("$table", table).Replace
	return postgresWrites{
		swap: named(swap),
		claim: named(`WITH inserted AS (
				INSERT INTO "$table" (name, key, version, unfinished, ttl, written, expires, data)
				SELECT $1::bytea, $2::bytea, $3::int8, $4::bool, $5::int8, ` + postgres.Now + `, ` + postgres.Now + ` + nullif($6::int8, 0), $7::bytea
				WHERE ` + free + ` ON CONFLICT (name, key) DO NOTHING RETURNING version)
			SELECT ''::bytea, ''::bytea, version, false, 0::int8, 0::int8, NULL::bytea, true FROM inserted
			UNION ALL SELECT ` + postgresColumns + `, false FROM "$table" r WHERE name = $1 AND key = $2 AND ` + postgres.Live + ` LIMIT 1`),
		replace: named(`UPDATE "$table" r SET version = $3, unfinished = $4, ttl = $5, written = ` + postgres.Now + `,
				expires = ` + postgres.Now + ` + nullif($6::int8, 0), data = $7
			WHERE name = $1 AND key = $2 AND version = $10 AND ` + postgres.Live + ` AND (SELECT ` + free + `)`),
		// The DELETE checks the expiry again, in a form that no index serves.
		sweep: named(`WITH deleted AS (
				DELETE FROM "$table" WHERE ctid = ANY (ARRAY(
					SELECT ctid FROM "$table" WHERE expires >= $1 AND expires < ` + postgres.Now + `
					ORDER BY expires LIMIT (SELECT 256) FOR UPDATE SKIP LOCKED))
				AND (expires < ` + postgres.Now + `) IS TRUE RETURNING expires)
			SELECT max(expires) FROM deleted`),
	}
}
