package storeurl

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/onceward/onceward/store/sqlstore"
)

const (
	connectTimeout = 5 * time.Second

	// Writes share connections, so a few serve any load.
	connections = 10
	// Connections are renewed, to follow a server that moves, and are not left
	// idle for long enough that a firewall forgets them.
	connectionLife = 30 * time.Minute
	connectionIdle = time.Minute
)

// A database is a kind of SQL server.
type database struct {
	dialect sqlstore.Dialect
	// connect checks the URL. It sends nothing yet.
	connect func(server) (*sql.DB, error)
	// hasTable is a query that says whether the table in its argument exists.
	hasTable string
}

func (d database) open(ctx context.Context, url string, create bool, log *slog.Logger) (Store, error) {
	s, err := parseServer(url)
	if err != nil {
		return nil, err
	}
	table := cmp.Or(s.take("table"), sqlstore.DefaultTable)
	if _, err := sqlstore.Schema(d.dialect, sqlstore.Table(table)); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	db, err := d.connect(s)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	db.SetConnMaxLifetime(connectionLife)
	db.SetConnMaxIdleTime(connectionIdle)

	var store *sqlstore.Store
	if !create {
		err = d.needTable(ctx, db, table)
	}
	if err == nil {
		store, err = sqlstore.New(ctx, db, d.dialect, sqlstore.Table(table), sqlstore.Logger(log))
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return sqlStore{store, db}, nil
}

func (d database) needTable(ctx context.Context, db *sql.DB, table string) error {
	var exists bool
	if err := db.QueryRowContext(ctx, d.hasTable, table).Scan(&exists); err != nil || exists {
		return err
	}
	return fmt.Errorf("the database has no table %s: name the store that your proxy or service uses with --store", table)
}

// An sqlStore owns its database.
type sqlStore struct {
	*sqlstore.Store
	db *sql.DB
}

func (s sqlStore) Close() error { return errors.Join(s.Store.Close(), s.db.Close()) }
