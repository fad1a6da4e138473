package oncegorm

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strings"
	"sync"
	"time"
)

var errNotYours = errors.New("oncegorm: the work called Commit or Rollback, which are Onceward's to call, so all of it is rolled back")

// callTx is a call's transaction as GORM gets it. GORM finds no way from this type to
// the pool, as it would from a *sql.Tx.
type callTx struct{ *sql.Tx }

func (t *callTx) Commit() error { return t.Rollback() }

func (t *callTx) Rollback() error { return errors.Join(errNotYours, t.Tx.Rollback()) }

const savepointWait = 5 * time.Second

// ExecContext makes and undoes savepoints even after ctx has ended. GORM ignores a
// failure to undo one, and the writes of a Transaction that failed would commit.
func (t *callTx) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if strings.HasPrefix(query, "SAVEPOINT ") || strings.HasPrefix(query, "ROLLBACK TO ") {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), savepointWait)
		defer cancel()
	}
	return t.Tx.ExecContext(ctx, query, args...)
}

// nowhere is a pool that never connects, for the methods of GORM that pass over a session's error.
var nowhere = sync.OnceValue(func() *sql.DB { return sql.OpenDB(refuser{}) })

type refuser struct{}

func (refuser) Connect(context.Context) (driver.Conn, error) { return nil, errNoTx }
func (refuser) Open(string) (driver.Conn, error)             { return nil, errNoTx }
func (refuser) Driver() driver.Driver                        { return refuser{} }
