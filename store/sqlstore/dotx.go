package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/onceward/onceward"
)

// DoTx is [onceward.Do] under [onceward.InTx]: the key, the result and what fn
// writes through the transaction commit together or not at all. The Guard's store
// must come from this package or from sqlitestore.
//
// The transaction has the database's default isolation, unless [onceward.Isolation]
// sets another. It is an error for fn to commit it or roll it back.
func DoTx[T any](ctx context.Context, g *onceward.Guard, name, key string,
	fn func(context.Context, *sql.Tx) (T, error), opts ...onceward.CallOption,
) (T, error) {
	var zero T
	if fn == nil {
		return zero, errors.New("sqlstore: the function is nil")
	}
	return onceward.Do(ctx, g, name, key, func(ctx context.Context) (T, error) {
		tx := TxFrom(ctx)
		if tx == nil {
			return zero, errors.New("sqlstore: the Guard's transactions are not those of this package")
		}
		return fn(ctx, tx)
	}, append(slices.Clip(opts), onceward.InTx())...)
}

// TxFrom returns the transaction of the running call, or nil if it has none.
func TxFrom(ctx context.Context) *sql.Tx {
	if t := transactionFrom(ctx); t != nil {
		return t.tx
	}
	return nil
}

// ConnFrom returns the connection of the running call's transaction, or nil if it
// has none. Through [sql.Conn.Raw], a driver's own API takes part in the
// transaction. Do not close the connection, or begin a transaction on it.
//
// On SQLite it is nil too: there a transaction can be ended while its work runs,
// and the connection would outlive it.
func ConnFrom(ctx context.Context) *sql.Conn {
	if t := transactionFrom(ctx); t != nil && !t.Exclusive() {
		t.lent.Store(true)
		return t.conn
	}
	return nil
}

func transactionFrom(ctx context.Context) *transaction {
	call := onceward.CallFrom(ctx)
	if call == nil {
		return nil
	}
	t, _ := call.Tx().(*transaction)
	return t
}
