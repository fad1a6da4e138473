package sqlstore

import (
	"strings"

	"github.com/onceward/onceward/internal/batch"
	"github.com/onceward/onceward/internal/sqlitebusy"
)

// SQLite is the dialect of SQLite 3.42 and later. Set journal_mode to WAL and
// synchronous to FULL. Keep busy_timeout low: the store itself waits for locks,
// for as long as a call's context allows.
var SQLite = Dialect{
	statements: sqliteStatements,
	batches:    batch.Limits{Size: 256, Concurrent: 1},
	busy:       sqlitebusy.Is,
	retry:      sqlitebusy.Retry,
}

func sqliteStatements(table string) statements {
	// Times are Unix milliseconds. A row lives through the one in which it
	// expires, so that truncation never shortens a TTL.
	const (
		now     = `CAST(round(unixepoch('subsec') * 1000) AS INTEGER)`
		live    = `(expires IS NULL OR expires >= ` + now + `)`
		columns = `name, key, version, unfinished, ttl, ` + now + ` - written, data`
		assign  = `version = ?3, unfinished = ?4, ttl = ?5, written = ` + now + `, expires = ` + now + ` + ?6, data = ?7`
	)
	named := strings.NewReplacer("$table", table).Replace
	return statements{
		hasSchema: named(`SELECT count(*) FROM sqlite_schema WHERE name = '$table_schema'`),
		version:   named(`SELECT version FROM $table_schema`),
		create: []string{
			named(`CREATE TABLE $table_schema (version INTEGER NOT NULL)`),
			named(`INSERT INTO $table_schema VALUES (1)`),
			// With a rowid, and data last, no search has to read a large result.
			named(`CREATE TABLE "$table" (
				name       BLOB NOT NULL,
				key        BLOB NOT NULL,
				version    INTEGER NOT NULL,
				unfinished INTEGER NOT NULL,
				ttl        INTEGER NOT NULL,
				written    INTEGER NOT NULL,
				expires    INTEGER,
				data       BLOB,
				UNIQUE (name, key))`),
			named(`CREATE INDEX $table_expiry ON "$table" (expires) WHERE expires IS NOT NULL`),
			named(`CREATE INDEX $table_unfinished ON "$table" (name, key) WHERE unfinished`),
		},

		get: named(`SELECT ` + columns + ` FROM "$table" WHERE name = ?1 AND key = ?2 AND ` + live),
		claim: named(`INSERT INTO "$table" (name, key, version, unfinished, ttl, written, expires, data)
			VALUES (?1, ?2, ?3, ?4, ?5, ` + now + `, ` + now + ` + ?6, ?7)
			ON CONFLICT (name, key) DO UPDATE SET ` + assign + ` WHERE NOT ` + live),
		replace: named(`UPDATE "$table" SET ` + assign + ` WHERE name = ?1 AND key = ?2 AND version = ?8 AND ` + live),
		remove:  named(`DELETE FROM "$table" WHERE name = ?1 AND key = ?2 AND version = ?3 AND ` + live),

		list: func(oneName, unfinished bool) string {
			from, where := `"$table"`, `(name, key) >= (?1, ?2) AND key >= ?3`
			if oneName {
				where = `name = ?1 AND key >= max(?2, ?3)`
			}
			if unfinished {
				from += ` INDEXED BY $table_unfinished`
				where += ` AND unfinished`
			}
			return named(`SELECT ` + columns + ` FROM ` + from + ` WHERE ` + where +
				` AND key < ?4 AND ` + live + ` ORDER BY name, key LIMIT ?5`)
		},

		// Up to 256 rows, and no more once they add up to 4 MiB.
		sweep: named(`DELETE FROM "$table" WHERE rowid IN (
			SELECT id FROM (
				SELECT id, sum(size) OVER (ORDER BY id) - size AS earlier FROM (
					SELECT rowid AS id, ifnull(length(data), 0) AS size FROM "$table"
					WHERE expires < ` + now + ` ORDER BY expires LIMIT 256))
			WHERE earlier < 4 << 20)`),
		shrink: `PRAGMA incremental_vacuum(256)`,
		settle: `PRAGMA wal_checkpoint(PASSIVE)`,
	}
}
