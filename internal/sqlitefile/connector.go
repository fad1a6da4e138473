package sqlitefile

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
)

// Connector returns base, but for refusing a connection once a file has left its
// path. A pool would otherwise mix connections to two databases.
func (s *Set) Connector(base driver.Connector) driver.Connector { return connector{base, s} }

type connector struct {
	driver.Connector
	files *Set
}

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	// Before, since to connect creates a missing log. After, for a change in between.
	if err := c.files.Check(); err != nil {
		return nil, err
	}
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.files.Check(); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// OpenDB returns a pool of [Set.Connector]'s connections, in which [Of] finds s.
func (s *Set) OpenDB(base driver.Connector) *sql.DB {
	return sql.OpenDB(carrier{connector{base, s}})
}

// A carrier is its own driver, which is all that a pool shows of its connector.
type carrier struct{ connector }

func (c carrier) Driver() driver.Driver { return c }

func (c carrier) Open(string) (driver.Conn, error) { return c.Connect(context.Background()) }

// Of returns the Set that opened db, or else that of a borrowed database.
func Of(ctx context.Context, db *sql.DB) (*Set, error) {
	if c, ok := db.Driver().(carrier); ok {
		return c.files, nil
	}
	var path string
	if err := db.QueryRowContext(ctx, "SELECT file FROM pragma_database_list WHERE name = 'main'").Scan(&path); err != nil {
		return nil, err
	}
	return borrowed(path), nil
}
