package bench

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/bench/internal/versus"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/pgxstore"
	"github.com/onceward/onceward/store/sqlstore"
)

// The peer's table has only what it needs: no expiry, and no index but its key.
const (
	transferTables = `CREATE TABLE transfers (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, cents bigint NOT NULL);
		CREATE TABLE transfer_keys (key text PRIMARY KEY, result bytea)`
	insertKey      = `INSERT INTO transfer_keys (key) VALUES ($1) ON CONFLICT DO NOTHING`
	insertTransfer = `INSERT INTO transfers (cents) VALUES ($1) RETURNING id`
	storeResult    = `UPDATE transfer_keys SET result = $2 WHERE key = $1`
)

var errKeyTaken = errors.New("not a first call")

// BenchmarkDoTx compares DoTx on PostgreSQL with a hand-written transaction on the same
// pool, which inserts the key, writes one row and stores the result.
func BenchmarkDoTx(b *testing.B) {
	for name, sides := range map[string]func(b *testing.B, url string, conns int) (ours, peer versus.Side){
		"sqlstore": sqlTransfers, "pgxstore": pgxTransfers,
	} {
		for _, goroutines := range []int{1, 16} {
			b.Run(fmt.Sprintf("%s/goroutines=%d", name, goroutines), func(b *testing.B) {
				// Transactions leave two connections free.
				ours, peer := sides(b, testserver.Postgres(b, "fsync=on").URL, goroutines+2)
				versus.Run(b, goroutines, ours, peer)
			})
		}
	}
}

func sqlTransfers(b *testing.B, url string, conns int) (ours, peer versus.Side) {
	db, err := sql.Open("pgx", url)
	check(b, err)
	b.Cleanup(func() { check(b, db.Close()) })
	db.SetMaxOpenConns(conns)
	db.SetMaxIdleConns(conns)
	_, err = db.ExecContext(b.Context(), transferTables)
	check(b, err)
	store, err := sqlstore.New(b.Context(), db, sqlstore.PostgreSQL)
	g, err := onceward.New(closed(b, store, err), onceward.TTL(24*time.Hour))
	check(b, err)

	transfer := func(ctx context.Context, tx *sql.Tx) (id int64, err error) {
		err = tx.QueryRowContext(ctx, insertTransfer, 100).Scan(&id)
		return id, err
	}
	ours = func(ctx context.Context, n uint64) error {
		_, err := sqlstore.DoTx(ctx, g, "transfer", uuidOf(n), transfer)
		return err
	}
	return ours, func(ctx context.Context, n uint64) error {
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		key := uuidOf(n)
		inserted, err := tx.ExecContext(ctx, insertKey, key)
		if err != nil {
			return err
		}
		if rows, _ := inserted.RowsAffected(); rows != 1 {
			return errKeyTaken
		}
		id, err := transfer(ctx, tx)
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, storeResult, key, strconv.AppendInt(nil, id, 10)); err != nil {
			return err
		}
		return tx.Commit()
	}
}

func pgxTransfers(b *testing.B, url string, conns int) (ours, peer versus.Side) {
	pool, err := pgxpool.New(b.Context(), fmt.Sprint(url, "&pool_max_conns=", conns))
	check(b, err)
	b.Cleanup(pool.Close)
	_, err = pool.Exec(b.Context(), transferTables)
	check(b, err)
	store, err := pgxstore.New(b.Context(), pool)
	g, err := onceward.New(closed(b, store, err), onceward.TTL(24*time.Hour))
	check(b, err)

	transfer := func(ctx context.Context, tx pgx.Tx) (id int64, err error) {
		err = tx.QueryRow(ctx, insertTransfer, 100).Scan(&id)
		return id, err
	}
	ours = func(ctx context.Context, n uint64) error {
		_, err := pgxstore.DoTx(ctx, g, "transfer", uuidOf(n), transfer)
		return err
	}
	return ours, func(ctx context.Context, n uint64) error {
		return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			key := uuidOf(n)
			inserted, err := tx.Exec(ctx, insertKey, key)
			if err != nil {
				return err
			}
			if inserted.RowsAffected() != 1 {
				return errKeyTaken
			}
			id, err := transfer(ctx, tx)
			if err != nil {
				return err
			}
			_, err = tx.Exec(ctx, storeResult, key, strconv.AppendInt(nil, id, 10))
			return err
		})
	}
}
