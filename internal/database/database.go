// Package database lends the database of a SQL store to the outbox, which keeps a
// table of its own there. Neither imports the other, and users see none of this.
package database

import (
	"context"
	"database/sql"
	"errors"
)

// A Kind is a dialect of SQL.
type Kind int

// The kinds of database. MySQL stands for MariaDB too.
const (
	SQLite Kind = iota + 1
	PostgreSQL
	MySQL
)

var (
	// ErrUnapplied is matched by the error of a write that had no effect, and never will.
	ErrUnapplied = errors.New("the write had no effect")
	// ErrLocked is matched by that of a write which gave up waiting for another's transaction.
	ErrLocked = errors.New("an open transaction holds a row")
)

// A DB runs statements that each commit by themselves, so that a process which is
// paused between two of them holds no lock. It retries passing conflicts.
type DB interface {
	Kind() Kind
	// Table names the store's table of records.
	Table() string
	// Pool tells the transactions of this database from those of another.
	Pool() *sql.DB

	// Read sees only committed rows. It may call read more than once.
	Read(ctx context.Context, read func(Querier) error) error
	// Exec returns the number of rows that s changed.
	Exec(ctx context.Context, s Statement) (int64, error)
	// Ensure checks the version of a schema, and creates it if it is missing.
	Ensure(ctx context.Context, s Schema) error
	// Has reports whether the schema of this name has been created.
	Has(ctx context.Context, name string) (bool, error)
}

// A Querier runs queries.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// A Statement is one write.
type Statement struct {
	SQL  string
	Args []any
	// Adds is the size of its new rows. SQLite refuses those first as its disk fills.
	Adds int64
	// Returned, which only PostgreSQL takes, is given each row of a RETURNING clause.
	Returned func(*sql.Rows) error
	// Action, such as "claim", and Box say what it does in which outbox. Package oncetest names it by them.
	Action, Box string
}

// A Schema is some tables, and one with "_schema" after Name that has their version.
type Schema struct {
	Name    string
	Version int
	Create  []string
}

// A Tx is a user's open transaction, of any driver.
type Tx interface {
	// Exec returns the number of rows that the statement changed.
	Exec(ctx context.Context, query string, args ...any) (int64, error)
	// Bytes returns the one value that a query yields, or nil if it yields no row.
	Bytes(ctx context.Context, query string, args ...any) ([]byte, error)
}

// A Joinable is the onceward.Tx of a SQL store.
type Joinable interface {
	// Join returns the transaction, and the Pool of the store that began it.
	Join() (Tx, *sql.DB)
}

// A Lender is embedded in a store, under an unexported alias, to let [Of] find its DB.
type Lender struct{ db DB }

// Lend returns the Lender of db.
func Lend(db DB) Lender { return Lender{db} }

func (l Lender) lent() DB { return l.db }

// Of returns the database of a store, or nil if it has none.
func Of(store any) DB {
	if lender, ok := store.(interface{ lent() DB }); ok {
		return lender.lent()
	}
	return nil
}

type txKey struct{}

// WithTx returns a context whose posts join tx.
func WithTx(ctx context.Context, tx Tx) context.Context { return context.WithValue(ctx, txKey{}, tx) }

// TxFrom returns the transaction that was given to [WithTx], or nil.
func TxFrom(ctx context.Context) Tx {
	tx, _ := ctx.Value(txKey{}).(Tx)
	return tx
}

// SQLTx is the [Tx] of a [sql.Tx].
type SQLTx struct{ Tx *sql.Tx }

// Exec implements [Tx].
func (t SQLTx) Exec(ctx context.Context, query string, args ...any) (int64, error) {
	result, err := t.Tx.ExecContext(ctx, query, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// Bytes implements [Tx].
func (t SQLTx) Bytes(ctx context.Context, query string, args ...any) (value []byte, err error) {
	if err = t.Tx.QueryRowContext(ctx, query, args...).Scan(&value); errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return value, err
}
