package formats

import (
	"database/sql"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/sqlstore"
	"github.com/onceward/onceward/test/connect"
)

const (
	sqliteFile = "keys.sqlite"
	exportFile = "keys.jsonl"
	redisFile  = "keys.txt"
	sqlFile    = "dump.sql"
)

func writeSQLite(t *testing.T, dir string) {
	store := connect.SQLite(t, filepath.Join(dir, sqliteFile))
	writeRecords(t, store, dir)
	check(t, store.(io.Closer).Close()) // folds the write-ahead log into the file
}

func readSQLite(t *testing.T, dir string) {
	readRecords(t, connect.SQLite(t, filepath.Join(dir, sqliteFile)), dir)
}

func writeExport(t *testing.T, dir string) {
	path := filepath.Join(t.TempDir(), sqliteFile)
	writeRecords(t, connect.SQLite(t, path), dir)
	run(t, dir, "keys", "export", "--store", "sqlite:"+path, exportFile)
}

func readExport(t *testing.T, dir string) {
	run(t, dir, "keys", "import", "--store", "sqlite:"+sqliteFile, exportFile)
	readSQLite(t, dir)
}

// redisLine is a key, its TTL in milliseconds or 0 for none, and its value.
const redisLine = "%q %d %x\n"

func startRedis(t *testing.T) (url string, raw *redis.Client) {
	server := testserver.Redis(t)
	raw = redis.NewClient(&redis.Options{Addr: server.Addr})
	t.Cleanup(func() { raw.Close() })
	return server.URL, raw
}

func writeRedis(t *testing.T, dir string) {
	url, raw := startRedis(t)
	writeRecords(t, connect.Redis(t, url), dir)
	keys, err := raw.Keys(t.Context(), "*").Result()
	check(t, err)
	slices.Sort(keys)
	var dump strings.Builder
	for _, key := range keys {
		value, err := raw.Get(t.Context(), key).Bytes()
		check(t, err)
		ttl, err := raw.PTTL(t.Context(), key).Result()
		check(t, err)
		fmt.Fprintf(&dump, redisLine, key, max(ttl, 0).Milliseconds(), value)
	}
	save(t, dir, redisFile, dump.String())
}

func readRedis(t *testing.T, dir string) {
	url, raw := startRedis(t)
	for line := range strings.Lines(load(t, dir, redisFile)) {
		var key, value string
		var ttl int64
		_, err := fmt.Sscanf(line, redisLine, &key, &ttl, &value)
		check(t, err)
		check(t, raw.Set(t.Context(), key, value, time.Duration(ttl)*time.Millisecond).Err())
	}
	readRecords(t, connect.Redis(t, url), dir)
}

// A database is kept as the statements that make its tables and rows.
type database struct {
	start   func(testing.TB, ...string) *testserver.Server
	open    func(testing.TB, string) onceward.Store
	driver  string
	dialect sqlstore.Dialect
	// bytes is the format of a binary literal.
	bytes string
}

var (
	postgres = database{testserver.Postgres, connect.PostgreSQL, "pgx", sqlstore.PostgreSQL, `'\x%x'`}
	mariaDB  = database{testserver.MariaDB, connect.MySQL, "mysql", sqlstore.MySQL, `X'%x'`}
)

func (d database) connect(t *testing.T) (dsn string, raw *sql.DB) {
	dsn = d.start(t).DSN
	raw, err := sql.Open(d.driver, dsn)
	check(t, err)
	t.Cleanup(func() { raw.Close() })
	return dsn, raw
}

func (d database) write(t *testing.T, dir string) {
	dsn, raw := d.connect(t)
	writeRecords(t, d.open(t, dsn), dir)
	save(t, dir, sqlFile, d.dumpRecords(t, raw))
}

func (d database) dumpRecords(t *testing.T, raw *sql.DB) string {
	dump, err := sqlstore.Schema(d.dialect)
	check(t, err)
	rows, err := raw.QueryContext(t.Context(), "SELECT * FROM onceward_records ORDER BY 1, 2")
	check(t, err)
	defer rows.Close()
	for rows.Next() {
		var name, key, data []byte
		var version, ttl, written int64
		var unfinished bool
		var expires sql.Null[string]
		check(t, rows.Scan(&name, &key, &version, &unfinished, &ttl, &written, &expires, &data))
		if !expires.Valid {
			expires.V = "NULL"
		}
		dump += fmt.Sprintf("INSERT INTO onceward_records VALUES ("+d.bytes+", "+d.bytes+", %d, %t, %d, %d, %s, "+d.bytes+");\n",
			name, key, version, unfinished, ttl, written, expires.V, data)
	}
	check(t, rows.Err())
	return dump
}

func (d database) read(t *testing.T, dir string) {
	dsn, _ := d.restore(t, dir)
	readRecords(t, d.open(t, dsn), dir)
}

// restore starts a server, and runs the kept statements on it.
func (d database) restore(t *testing.T, dir string) (dsn string, raw *sql.DB) {
	dsn, raw = d.connect(t)
	for statement := range strings.SplitSeq(strings.TrimSuffix(load(t, dir, sqlFile), ";\n"), ";\n") {
		_, err := raw.ExecContext(t.Context(), statement)
		check(t, err)
	}
	return dsn, raw
}
