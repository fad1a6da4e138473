package sqlstore

import (
	"context"
	"database/sql"
	"errors"

	"github.com/onceward/onceward/store/internal/sqlerr"
)

func untilWritable(db *sql.DB, try func() error) error {
	return sqlerr.UntilWritable(func() int { return db.Stats().Idle }, try)
}

// onWritable runs write on a connection of the pool, and on another if that is read-only.
func (l *lane) onWritable(ctx context.Context, write func(*sql.Conn) error) error {
	return untilWritable(l.db, func() error {
		conn, err := l.db.Conn(ctx)
		if err != nil {
			return sqlerr.Unapplied(err)
		}
		defer func() { _ = conn.Close() }()
		err = write(conn)
		if errors.Is(err, sqlerr.ErrReadOnly) {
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
