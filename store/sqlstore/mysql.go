package sqlstore

import (
	"database/sql"
	"fmt"
	"strings"

	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/store/internal/sqlerr"
)

// MySQL is the dialect of MySQL 8 and of MariaDB 10.6 and later. It is tested with MySQL
// 8.4, MariaDB 10.11 and github.com/go-sql-driver/mysql, whose error texts it reads.
var MySQL = Dialect{
	kind:       database.MySQL,
	statements: mysqlStatements,
	open:       openMySQL,
	retry:      sqlerr.Retry,
	setup:      &sql.TxOptions{Isolation: sql.LevelReadCommitted},
}

// Times are Unix milliseconds, as on SQLite.
const (
	mysqlNow     = `(TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', UTC_TIMESTAMP(6)) DIV 1000)`
	mysqlLive    = `(expires IS NULL OR expires >= ` + mysqlNow + `)`
	mysqlColumns = `name, "key", version, unfinished, ttl, ` + mysqlNow + ` - written, data`
	mysqlInsert  = `INSERT INTO "$table" (name, "key", version, unfinished, ttl, written, expires, data) VALUES `
)

// mysqlNames fills in the table, and quotes names as MySQL does.
func mysqlNames(table string) func(string) string {
	return strings.NewReplacer("$table", table, `"`, "`").Replace
}

func mysqlStatements(table string) statements {
	named := mysqlNames(table)
	return statements{
		hasSchema: named(`SELECT count(*) FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = '$table_schema'`),
		// Each of these commits by itself, so each can be run again.
		create: []string{
			named(`CREATE TABLE IF NOT EXISTS "$table" (
				name       VARBINARY(255) NOT NULL,
				"key"      VARBINARY(1024) NOT NULL,
				version    BIGINT NOT NULL,
				unfinished BOOLEAN NOT NULL,
				ttl        BIGINT NOT NULL,
				written    BIGINT NOT NULL,
				expires    BIGINT,
				data       LONGBLOB NOT NULL,
				PRIMARY KEY (name, "key"),
				INDEX $table_expiry (expires),
				INDEX $table_unfinished (unfinished)) ENGINE = InnoDB ROW_FORMAT = DYNAMIC`),
			named(`CREATE TABLE IF NOT EXISTS $table_schema (version INT PRIMARY KEY) ENGINE = InnoDB`),
			named(`INSERT IGNORE INTO $table_schema VALUES (1)`),
		},
		get: named(`SELECT ` + mysqlColumns + ` FROM "$table" WHERE name = ? AND "key" = ? AND ` + mysqlLive),
		list: func(s span) (string, []any) {
			where := fmt.Sprintf(`(name = X'%x' AND "key" >= X'%x' OR name > X'%[1]x')`, s.name, s.key)
			if s.oneName { // given an equality, MySQL may read the name from its first key
				where += fmt.Sprintf(` AND name <= X'%x'`, s.name)
			}
			from := `"$table"`
			if s.unfinished {
				from += ` FORCE INDEX ($table_unfinished)` // whose entries end with name and key
				where += ` AND unfinished = 1`
			}
			return named(fmt.Sprintf(`SELECT `+mysqlColumns+` FROM %s WHERE %s AND "key" >= X'%x' AND "key" < X'%x'
				AND `+mysqlLive+` ORDER BY name, "key" LIMIT %d`, from, where, s.prefix, s.beyond, pageRecords)), nil
		},
		firstName: named(`SELECT name FROM "$table" WHERE name >= ? ORDER BY name LIMIT 1`),
	}
}

// mysqlWrites builds the statements of a batch. Names and keys go in as hex, which
// saves preparing a statement.
type mysqlWrites struct{ named func(string) string }

// lock takes the rows of ids, making an expired one where there is none. To lock
// a missing row instead would lock the gap, and deadlock with its neighbours.
func (w mysqlWrites) lock(ids []id) string {
	return w.named(mysqlInsert) + joinIDs(ids, `(X'%x', X'%x', 0, 0, 0, 0, 0, X'')`, ", ") +
		` ON DUPLICATE KEY UPDATE version = version`
}

// probe fails at once if any of the rows is locked.
func (w mysqlWrites) probe(ids []id) string {
	return `SELECT version FROM ` + w.rows(ids) + ` FOR UPDATE NOWAIT`
}

func (w mysqlWrites) live(ids []id) string {
	return w.named(`SELECT `+mysqlColumns+` FROM `) + w.rows(ids) + ` WHERE ` + mysqlLive + ` FOR UPDATE`
}

// put takes the row of each of n changes, whose keys are locked.
func (w mysqlWrites) put(n int) string {
	const row = `, (?, ?, ?, ?, ?, ` + mysqlNow + `, ` + mysqlNow + ` + nullif(?, 0), ?)`
	return w.named(mysqlInsert) + strings.Repeat(row, n)[1:] + ` ON DUPLICATE KEY UPDATE version = VALUES(version),
		unfinished = VALUES(unfinished), ttl = VALUES(ttl), written = VALUES(written), expires = VALUES(expires), data = VALUES(data)`
}

// finish takes a change's row with name and key last, then the old version.
func (w mysqlWrites) finish() string {
	return w.named(`UPDATE "$table" SET version = ?, unfinished = ?, ttl = ?, written = ` + mysqlNow + `,
		expires = ` + mysqlNow + ` + nullif(?, 0), data = ? WHERE name = ? AND "key" = ? AND version = ?`)
}

func (w mysqlWrites) expired(from int64) string {
	return w.named(fmt.Sprintf(`SELECT name, "key", expires FROM "$table" WHERE expires >= %d AND expires < `+mysqlNow+`
		ORDER BY expires LIMIT 256`, from))
}

func (w mysqlWrites) lockExpired(ids []id) string {
	return w.named(`SELECT name, "key", expires FROM `) + w.rows(ids) + ` WHERE expires < ` + mysqlNow + ` FOR UPDATE SKIP LOCKED`
}

// remove checks the expiry again, for servers on which SKIP LOCKED takes no lock.
func (w mysqlWrites) remove(ids []id) string {
	return mysqlWait(0) + w.named(`DELETE "$table" FROM `) + w.rows(ids) + ` WHERE expires < ` + mysqlNow
}

// rows looks each id up by itself. Given a list of conditions the server may scan
// instead, and lock the rows of other keys.
func (w mysqlWrites) rows(ids []id) string {
	return "(" + joinIDs(ids, `SELECT X'%x' AS n, X'%x' AS k`, " UNION ALL ") +
		w.named(`) AS _ids STRAIGHT_JOIN "$table" FORCE INDEX (PRIMARY) ON name = n AND "key" = k`)
}

// mysqlWait limits one statement's wait for a lock. MySQL, which cannot, takes it for a comment.
func mysqlWait(seconds int) string {
	return fmt.Sprintf(`/*M! SET STATEMENT innodb_lock_wait_timeout = %d FOR */ `, seconds)
}

func joinIDs(ids []id, format, separator string) string {
	parts := make([]string, len(ids))
	for i, id := range ids {
		parts[i] = fmt.Sprintf(format, id.name, id.key)
	}
	return strings.Join(parts, separator)
}
