// Package sqlitestore keeps a Guard's records in a SQLite file, with no server
// and no cgo. Each write is synced to disk before it is answered. Several
// processes on one machine may share the file; a network file system will not do.
package sqlitestore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"

	_ "modernc.org/sqlite" // registers the driver

	"github.com/onceward/onceward/internal/sqlitebusy"
	"github.com/onceward/onceward/store/sqlstore"
)

const (
	// settings apply to each connection, and change nothing in the file. The
	// log's limit is above the 4 MiB at which SQLite checkpoints it.
	settings = "mode=rw&_pragma=synchronous(FULL)&_pragma=fullfsync(ON)&_pragma=journal_size_limit(8388608)&_pragma=foreign_keys(ON)"

	// The store waits for locks by itself. The user's statements need SQLite to.
	usersSettings = settings + "&_pragma=busy_timeout(10000)&_txlock=immediate"

	connections = 8
)

// A Store is an onceward.TxStore in a SQLite file.
type Store struct {
	*sqlstore.Store
	db, users, last *sql.DB
}

// Open opens the store at path, which is a file's name and not a URI. A missing
// file is created with mode 0600, in a folder that must exist. The context
// covers only this call.
//
// Open refuses a file that is not an Onceward store, and leaves it as it is. To
// share a database with an application, use [sqlstore.New].
func Open(ctx context.Context, path string) (*Store, error) {
	s, err := open(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("sqlitestore: open %q: %w", path, err)
	}
	return s, nil
}

// DB returns the file as a database for the application's own tables, which
// [sqlstore.DoTx] can then write to. It enforces foreign keys, begins transactions
// IMMEDIATE, and waits up to 10 seconds for the write lock. Close closes it.
func (s *Store) DB() *sql.DB { return s.users }

// Close waits for the writes under way, and closes the file.
func (s *Store) Close() error {
	return errors.Join(s.Store.Close(), s.users.Close(), s.db.Close(), s.last.Close())
}

func open(ctx context.Context, path string) (*Store, error) {
	if path == "" {
		return nil, errors.New("the path is empty")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := ensureFile(path); err != nil {
		return nil, err
	}
	fresh, err := inspect(ctx, path)
	if err != nil {
		return nil, err
	}

	db, err := sql.Open("sqlite", uri(path, settings))
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	if err := sqlitebusy.Retry(ctx, func() error { return configure(ctx, db, fresh) }); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	store, err := sqlstore.New(ctx, db, sqlstore.SQLite)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	users, err := sql.Open("sqlite", uri(path, usersSettings))
	if err != nil {
		return nil, errors.Join(err, store.Close(), db.Close())
	}
	last, err := openLast(ctx, path)
	if err != nil {
		return nil, errors.Join(err, store.Close(), users.Close(), db.Close())
	}
	return &Store{store, db, users, last}, nil
}

// openLast opens a connection that is only there to be closed last. The last one
// folds the log into the file, unless a cancelled context has interrupted it.
func openLast(ctx context.Context, path string) (*sql.DB, error) {
	db, err := sql.Open("sqlite", uri(path, settings))
	if err != nil {
		return nil, err
	}
	err = sqlitebusy.Retry(ctx, func() error {
		_, err := db.ExecContext(ctx, "SELECT version FROM "+schemaTable) // a read opens the log
		return err
	})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// configure makes the settings that are kept in the file, and checks that it
// can be written.
func configure(ctx context.Context, db *sql.DB, fresh bool) error {
	if fresh {
		// This works only before anything else is written.
		if _, err := db.ExecContext(ctx, "PRAGMA auto_vacuum = INCREMENTAL"); err != nil {
			return err
		}
	}
	var mode string
	if err := db.QueryRowContext(ctx, "PRAGMA journal_mode = WAL").Scan(&mode); err != nil {
		return err
	}
	if mode != "wal" {
		return fmt.Errorf("SQLite cannot use a write-ahead log here, and stays in %s mode", mode)
	}
	if fresh {
		return nil
	}
	// SQLite opens a read-only file without complaint. This write changes
	// nothing, and to be refused for a lock is proof enough.
	_, err := db.ExecContext(ctx, "DELETE FROM "+schemaTable+" WHERE 0")
	if sqlitebusy.Is(err) {
		return nil
	}
	return err
}
