package sqlstore

import (
	"context"
	"database/sql"
	"errors"
)

// errReadOnly marks a write that the server refused for being read-only. After a
// failover, the pool's old connections lead to such a server, and new ones do not.
var errReadOnly = errors.New("the server is read-only")

// untilWritable calls try again for each idle connection, since all may be old.
// try must drop a connection that it finds read-only.
func untilWritable(db *sql.DB, try func() error) error {
	err := try()
	if !errors.Is(err, errReadOnly) {
		return err
	}
	for left := db.Stats().Idle + 1; left > 0 && errors.Is(err, errReadOnly); left-- {
		err = try()
	}
	return err
}

// onWritable runs write on a connection of the pool, and on another if that is read-only.
func (l *lane) onWritable(ctx context.Context, write func(*sql.Conn) error) error {
	return untilWritable(l.db, func() error {
		conn, err := l.db.Conn(ctx)
		if err != nil {
			return unapplied{err}
		}
		defer func() { _ = conn.Close() }()
		err = write(conn)
		if errors.Is(err, errReadOnly) {
			drop(ctx, conn, l.hangUp)
		}
		return err
	})
}

// drop has the server end the session too, if it can: a pool below database/sql,
// such as pgxpool or PgBouncer, would hand it out again.
func drop(ctx context.Context, conn *sql.Conn, hangUp string) {
	if hangUp != "" {
		_, _ = conn.ExecContext(ctx, hangUp) // it fails by succeeding
	}
	discard(conn)
}
