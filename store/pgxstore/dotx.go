package pgxstore

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/onceward/onceward"
)

// DoTx is [onceward.Do] under [onceward.InTx]: the key, the result and what fn
// writes through the transaction commit together or not at all. The Guard's store
// must come from this package.
//
// The transaction has the database's default isolation, unless [onceward.Isolation]
// sets another. See [TxFrom] for what fn may do with it.
func DoTx[T any](ctx context.Context, g *onceward.Guard, name, key string,
	fn func(context.Context, pgx.Tx) (T, error), opts ...onceward.CallOption,
) (T, error) {
	var zero T
	if fn == nil {
		return zero, errors.New("pgxstore: the function is nil")
	}
	return onceward.Do(ctx, g, name, key, func(ctx context.Context) (T, error) {
		tx := TxFrom(ctx)
		if tx == nil {
			return zero, errors.New("pgxstore: the Guard's transactions are not those of this package")
		}
		return fn(ctx, tx)
	}, append(slices.Clip(opts), onceward.InTx())...)
}

// TxFrom returns the transaction of the running call, or nil if it has none.
//
// Its Commit and Rollback return an error, and make the call fail with nothing
// written. Its Begin makes a savepoint, which the work may end as it likes. Once the
// call has ended, statements fail with [pgx.ErrTxClosed]. Its Conn has no such
// safeguards: begin no transaction on that, and do not keep it.
func TxFrom(ctx context.Context) pgx.Tx {
	if call := onceward.CallFrom(ctx); call != nil {
		if t, ok := call.Tx().(*transaction); ok {
			return t.work()
		}
	}
	return nil
}
