package sqlstore

import (
	"strings"

	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/internal/sqlitebusy"
)

// SQLite is the dialect of SQLite 3.42 and later. Set journal_mode to WAL and
// synchronous to FULL. Keep busy_timeout low: the store itself waits for locks,
// for as long as a call's context allows.
var SQLite = Dialect{kind: database.SQLite, statements: sqliteStatements, open: openSQLite, retry: sqlitebusy.Retry, exclusive: true}

// Times are Unix milliseconds. A row lives through the one in which it expires,
// so that truncation never shortens a TTL.
const (
	sqliteNow     = `CAST(round(unixepoch('subsec') * 1000) AS INTEGER)`
	sqliteLive    = `(expires IS NULL OR expires >= ` + sqliteNow + `)`
	sqliteColumns = `name, key, version, unfinished, ttl, ` + sqliteNow + ` - written, data`
	sqliteGet     = `SELECT ` + sqliteColumns + ` FROM "$table" WHERE name = ?1 AND key = ?2 AND ` + sqliteLive
)

func sqliteStatements(table string) statements {
	named := strings.NewReplacer("$table", table).Replace
	return statements{
		hasSchema: named(`SELECT count(*) FROM sqlite_schema WHERE name = '$table_schema'`),
		create: []string{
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
			named(`CREATE TABLE $table_schema (version INTEGER NOT NULL)`),
			named(`INSERT INTO $table_schema VALUES (1)`),
		},
		get: named(sqliteGet),
		list: func(s span) (string, []any) {
			from, where := `"$table"`, `(name, key) >= (?1, ?2) AND key >= ?3`
			if s.oneName {
				where = `name = ?1 AND key >= ?2`
			}
			if s.unfinished {
				from += ` INDEXED BY $table_unfinished`
				where += ` AND unfinished`
			}
			return named(`SELECT ` + sqliteColumns + ` FROM ` + from + ` WHERE ` + where +
					` AND key < ?4 AND ` + sqliteLive + ` ORDER BY name, key LIMIT ?5`),
				[]any{s.name, s.key, s.prefix, s.beyond, pageRecords}
		},
		unsynced:  `SELECT 1 FROM pragma_synchronous WHERE synchronous < 2`,
		firstName: named(`SELECT name FROM "$table" WHERE name >= ?1 ORDER BY name LIMIT 1`),
	}
}

type sqliteWrites struct {
	get     string // name, key
	claim   string // a change's row
	replace string // a change's row, then the old version
	remove  string // name, key, version
	sweep   string // the most rows
}

func newSQLiteWrites(table string) sqliteWrites {
	const (
		expires = sqliteNow + ` + nullif(?6, 0)`
		assign  = `version = ?3, unfinished = ?4, ttl = ?5, written = ` + sqliteNow + `, expires = ` + expires + `, data = ?7`
	)
	named := strings.NewReplacer("$table", table).Replace
	return sqliteWrites{
		get: named(sqliteGet),
		claim: named(`INSERT INTO "$table" (name, key, version, unfinished, ttl, written, expires, data)
			VALUES (?1, ?2, ?3, ?4, ?5, ` + sqliteNow + `, ` + expires + `, ?7)
			ON CONFLICT (name, key) DO UPDATE SET ` + assign + ` WHERE NOT ` + sqliteLive),
		replace: named(`UPDATE "$table" SET ` + assign + ` WHERE name = ?1 AND key = ?2 AND version = ?8 AND ` + sqliteLive),
		remove:  named(`DELETE FROM "$table" WHERE name = ?1 AND key = ?2 AND version = ?3 AND ` + sqliteLive),
		// It takes no more rows once they add up to 4 MiB.
		sweep: named(`DELETE FROM "$table" WHERE rowid IN (
			SELECT id FROM (
				SELECT id, sum(size) OVER (ORDER BY id) - size AS earlier FROM (
					SELECT rowid AS id, ifnull(length(data), 0) AS size FROM "$table"
					WHERE expires < ` + sqliteNow + ` ORDER BY expires LIMIT ?1))
			WHERE earlier < 4 << 20)`),
	}
}
