package connect

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/sqlitestore"
	"github.com/onceward/onceward/store/sqlstore"
)

// A Database names a SQL store. As JSON, it can be handed to a child process.
type Database struct {
	Driver, DSN, Table string
	// Server is nil for SQLite.
	Server *testserver.Server `json:"-"`
}

// Databases start a server of each kind, and of each way to run one, that the outbox supports.
var Databases = map[string]func(testing.TB) Database{
	"SQLite":     func(testing.TB) Database { return Database{Driver: "sqlite"} },
	"PostgreSQL": func(tb testing.TB) Database { return postgres(tb) },
	"Serializable": func(tb testing.TB) Database {
		return postgres(tb, "default_transaction_isolation=serializable")
	},
	"PgBouncer": func(tb testing.TB) Database { return postgres(tb).behindPgBouncer(tb) },
	"MariaDB":   func(tb testing.TB) Database { return onMySQL(testserver.MariaDB(tb)) },
	"MySQL":     func(tb testing.TB) Database { return onMySQL(testserver.MySQL(tb)) },
}

func postgres(tb testing.TB, settings ...string) Database {
	s := testserver.Postgres(tb, settings...)
	return Database{Driver: "pgx", DSN: s.URL, Server: s}
}

func onMySQL(s *testserver.Server) Database { return Database{Driver: "mysql", DSN: s.DSN, Server: s} }

func (d Database) behindPgBouncer(tb testing.TB) Database {
	d.DSN = strings.Replace(d.DSN, d.Server.Addr, testserver.PgBouncer(tb, d.Server).Addr, 1) + "&default_query_exec_mode=exec"
	return d
}

// Fresh returns the database with tables that no other test uses.
func (d Database) Fresh(tb testing.TB) Database {
	if d.Driver == "sqlite" {
		d.DSN, d.Table = filepath.Join(tb.TempDir(), "app.db"), sqlstore.DefaultTable
	} else {
		d.Table = "t" + strings.ToLower(rand.Text())
	}
	return d
}

// Open returns a store and its pool, which are closed when the test ends.
func (d Database) Open(tb testing.TB) (onceward.Store, *sql.DB) {
	tb.Helper()
	store, db, err := d.Dial(tb.Context())
	own(tb, db, err)
	own(tb, store.(io.Closer), nil)
	return store, db
}

// Dial is [Database.Open] for a child process, which closes nothing.
func (d Database) Dial(ctx context.Context) (onceward.Store, *sql.DB, error) {
	if d.Driver == "sqlite" {
		store, err := sqlitestore.Open(ctx, d.DSN)
		if err != nil {
			return nil, nil, err
		}
		return store, store.DB(), nil
	}
	dialect := sqlstore.PostgreSQL
	if d.Driver == "mysql" {
		dialect = sqlstore.MySQL
	}
	db, err := sql.Open(d.Driver, d.DSN)
	if err != nil {
		return nil, nil, err
	}
	db.SetMaxOpenConns(2 * poolSize)
	db.SetMaxIdleConns(2 * poolSize)
	store, err := sqlstore.New(ctx, db, dialect, sqlstore.Table(d.Table), sqlstore.Logger(nil))
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("open %s: %w", d.Table, err), db.Close())
	}
	return store, db, nil
}

// QuietMySQL stops that driver from logging each connection that is cut.
func QuietMySQL() { _ = mysql.SetLogger(&mysql.NopLogger{}) }
