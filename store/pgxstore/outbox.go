package pgxstore

import (
	"context"
	"database/sql"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/outbox"
)

// PostTx is [outbox.Outbox.Post] in a transaction of your own, which must be on the
// outbox's database. The event exists if and only if tx commits.
func PostTx[E any](ctx context.Context, box *outbox.Outbox[E], tx pgx.Tx, event E, opts ...outbox.PostOption) (id string, err error) {
	if tx == nil {
		return "", errors.New("pgxstore: the transaction is nil")
	}
	return box.Post(database.WithTx(ctx, joined{tx}), event, opts...)
}

// Join implements [database.Joinable].
func (t *transaction) Join() (database.Tx, *sql.DB) { return joined{t.work()}, t.store.db }

// joined is the [database.Tx] of a [pgx.Tx].
type joined struct{ tx pgx.Tx }

func (j joined) Exec(ctx context.Context, query string, args ...any) (int64, error) {
	tag, err := j.tx.Exec(ctx, query, args...)
	return tag.RowsAffected(), err
}

func (j joined) Bytes(ctx context.Context, query string, args ...any) (value []byte, err error) {
	if err = j.tx.QueryRow(ctx, query, args...).Scan(&value); errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return value, err
}
