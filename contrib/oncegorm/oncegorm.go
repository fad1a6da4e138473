// Package oncegorm lets GORM write in the transaction of a call under
// [onceward.InTx], on a store of sqlstore or sqlitestore.
package oncegorm

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"gorm.io/gorm"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/database"
)

var (
	errNoTx = errors.New("oncegorm: the context is not that of a call in a database/sql transaction; " +
		"run the call with InTx, on a store of sqlstore or sqlitestore")
	errOutside = errors.New("oncegorm: the statement has the context of a call under InTx, and would run outside its transaction; " +
		"start it from Tx(ctx)")
)

// A DB gives out GORM sessions in the transactions of calls.
type DB struct{ orm *gorm.DB }

// New returns the DB of orm, which must be on the database of the Guard's store.
// Call it before orm is in use, as with any plugin.
//
// From then on, orm refuses a statement that has the context of a call under
// [onceward.InTx] and is not in that call's transaction. It cannot see one with no such context.
func New(orm *gorm.DB) (*DB, error) {
	if orm == nil {
		return nil, errors.New("oncegorm: the database is nil")
	}
	if err := orm.Use(plugin{}); err != nil && !errors.Is(err, gorm.ErrRegistered) {
		return nil, fmt.Errorf("oncegorm: %w", err)
	}
	return &DB{orm}, nil
}

// Tx returns a session in the transaction of the call that ctx belongs to. If there
// is none, every statement of the session fails.
//
// Its Transaction makes a savepoint. Its Commit and Rollback return an error, and make
// the call fail with nothing written.
func (db *DB) Tx(ctx context.Context) *gorm.DB {
	session := db.orm.WithContext(ctx) // a copy, of its statement and its settings too
	var conn gorm.ConnPool
	if tx := txFrom(ctx); tx != nil {
		conn = &callTx{tx}
	} else {
		conn = nowhere()
		_ = session.AddError(errNoTx)
	}
	session.ConnPool, session.Statement.ConnPool = conn, conn
	return session
}

func txFrom(ctx context.Context) *sql.Tx {
	if call := onceward.CallFrom(ctx); call != nil {
		if joinable, ok := call.Tx().(database.Joinable); ok {
			joined, _ := joinable.Join()
			tx, _ := joined.(database.SQLTx)
			return tx.Tx
		}
	}
	return nil
}

type plugin struct{}

func (plugin) Name() string { return "onceward" }

func (plugin) Initialize(orm *gorm.DB) error {
	const name = "onceward:refuse_outside"
	on := orm.Callback()
	return errors.Join(
		on.Create().Before("*").Register(name, refuseOutside),
		on.Update().Before("*").Register(name, refuseOutside),
		on.Delete().Before("*").Register(name, refuseOutside),
		on.Raw().Before("*").Register(name, refuseOutside),
		on.Query().Before("*").Register(name, refuseOutside), // a query can write, or lock
		on.Row().Before("*").Register(name, refuseOutside),
	)
}

func refuseOutside(db *gorm.DB) {
	ctx := db.Statement.Context
	if call := onceward.CallFrom(ctx); db.Error != nil || call == nil || call.Tx() == nil {
		return
	}
	conn := db.Statement.ConnPool
	if prepared, ok := conn.(*gorm.PreparedStmtTX); ok {
		conn = prepared.Tx
	}
	if ours, ok := conn.(*callTx); ok {
		conn = ours.Tx
	}
	if conn != txFrom(ctx) {
		_ = db.AddError(errOutside)
	}
}
