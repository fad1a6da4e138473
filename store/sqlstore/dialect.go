package sqlstore

import (
	"context"
	"database/sql"
	"sync/atomic"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/database"
)

// A Dialect is a kind of database: [SQLite], [PostgreSQL] or [MySQL].
type Dialect struct {
	kind       database.Kind
	statements func(table string) statements
	open       func(ctx context.Context, db *sql.DB, table string) (engine, error)
	// retry calls try again for as long as it fails for a passing conflict.
	retry func(ctx context.Context, try func() error) error
	// setup is the kind of transaction that checks and creates the schema.
	setup *sql.TxOptions
	// hangUp, if set, is a statement with which a session ends itself.
	hangUp string
	// ending reads the error of a rollback to the claim's savepoint. It is nil where
	// holdBack keeps work that has ended its transaction from writing.
	ending func(error) ending
	// exclusive says that the database has one writer at a time.
	exclusive bool
}

// statements is the SQL that every dialect has for a table. Queries for records
// select the columns that scanRecord reads.
type statements struct {
	lockSchema string // optional; keeps other creators out until the commit
	hasSchema  string
	create     []string

	hasNarrowIndex string // optional; yields a row if the table would gain by widenIndex
	widenIndex     string

	get  string // name, key
	list func(span) (query string, args []any)

	firstName string // the least name that is not below a given one
	unsynced  string // optional; yields a row if commits are answered before they are on disk
}

// An engine does what databases do differently. Its writes mark the errors that
// certainly had no effect as [sqlerr.Unapplied].
type engine interface {
	// read runs queries that see only committed rows.
	read(ctx context.Context, queries func(querier) error) error
	// apply returns nil only once c is decided and committed.
	apply(ctx context.Context, c *change) error
	// exec commits one statement, and waits only briefly for a lock.
	exec(ctx context.Context, s database.Statement) (changed int64, err error)
	// sweep deletes the expired rows, a few at a time.
	sweep(ctx context.Context) error
	close() error

	// admit waits until a user's transaction, which has its seat, may begin.
	admit(ctx context.Context) (leave func(), err error)
	// holdBack is called once a user's transaction has its claim. It keeps writes on
	// conn from committing after the work, or the database, has ended that transaction.
	// ours is true while the store itself commits. restore is safe to repeat.
	holdBack(ctx context.Context, conn *sql.Conn, tx *sql.Tx, ours *atomic.Bool) (restore func(context.Context) error, err error)
	// claim decides c as the first thing in tx. If c is written, tx holds its key.
	claim(ctx context.Context, tx *sql.Tx, c *change) error
	// finish writes rec over a claim that tx holds, and reports whether it was there.
	finish(ctx context.Context, tx *sql.Tx, claim uint64, rec onceward.Record) (bool, error)
}
