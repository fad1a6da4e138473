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
	"sync"

	"modernc.org/sqlite"

	"github.com/onceward/onceward/internal/sqlitebusy"
	"github.com/onceward/onceward/internal/sqlitefile"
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
	files     *sqlitefile.Set
	db, users *sql.DB
	// last keeps the log open, and is closed last, which folds the log into the file.
	// A connection that a cancelled context has interrupted would not do that.
	last *sql.DB

	watcher *watcher // a pointer, so that a Store stays comparable
}

// A watcher owns the goroutine that looks after the files.
type watcher struct {
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Open opens the store at path, which is a file's name and not a URI. A missing
// file is created with mode 0600, in a folder that must exist. The context
// covers only this call.
//
// Open refuses a file that is not an Onceward store, and leaves it as it is. To
// share a database with an application, use [sqlstore.New].
func Open(ctx context.Context, path string) (*Store, error) { return OpenWith(ctx, path) }

// OpenWith is [Open] with options.
func OpenWith(ctx context.Context, path string, opts ...Option) (*Store, error) {
	var c config
	for _, opt := range opts {
		opt(&c)
	}
	s, err := open(ctx, path, c)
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
	s.watcher.stop()
	s.watcher.running.Wait()
	return errors.Join(s.Store.Close(), s.closePools())
}

func open(ctx context.Context, path string, c config) (*Store, error) {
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

	s := &Store{watcher: &watcher{}}
	if err := s.connect(ctx, path, fresh); err != nil {
		return nil, errors.Join(err, s.closePools())
	}
	if s.Store, err = sqlstore.New(ctx, s.db, sqlstore.SQLite, sqlstore.Logger(c.log)); err != nil {
		return nil, errors.Join(err, s.closePools())
	}
	ctx, s.watcher.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.watcher.running.Go(func() { s.watch(ctx, c) })
	return s, nil
}

// connect opens the pools. After an error, some may be open.
func (s *Store) connect(ctx context.Context, path string, fresh bool) error {
	ours, err := sqlite.NewConnector(uri(path, settings))
	if err != nil {
		return err
	}
	users, err := sqlite.NewConnector(uri(path, usersSettings))
	if err != nil {
		return err
	}
	s.last = sql.OpenDB(ours)
	if err := sqlitebusy.Retry(ctx, func() error { return configure(ctx, s.last, fresh) }); err != nil {
		return err
	}
	if s.files, err = sqlitefile.Own(path, glance); err != nil {
		return err
	}
	s.db, s.users = s.files.OpenDB(ours), sql.OpenDB(s.files.Connector(users))
	s.db.SetMaxOpenConns(connections)
	s.db.SetMaxIdleConns(connections)
	return nil
}

func (s *Store) closePools() (err error) {
	for _, db := range []*sql.DB{s.users, s.db, s.last} {
		if db != nil {
			err = errors.Join(err, db.Close())
		}
	}
	return err
}

// configure makes the settings that are kept in the file, opens its log, and checks
// that it can be written.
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
	if _, err := db.ExecContext(ctx, "SELECT count(*) FROM sqlite_schema"); err != nil || fresh { // a read opens the log
		return err
	}
	// SQLite opens a read-only file without complaint. This write changes
	// nothing, and to be refused for a lock is proof enough.
	_, err := db.ExecContext(ctx, "DELETE FROM "+schemaTable+" WHERE 0")
	if sqlitebusy.Is(err) {
		return nil
	}
	return err
}
