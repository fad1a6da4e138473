package pgxstore_test

import (
	"context"
	"database/sql"
	"fmt"
	"os"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/outbox"
	"github.com/onceward/onceward/store/pgxstore"
)

func ExampleDoTx() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		panic(err)
	}
	defer pool.Close()
	store, err := pgxstore.New(ctx, pool)
	if err != nil {
		panic(err)
	}
	defer store.Close()
	g, err := onceward.New(store)
	if err != nil {
		panic(err)
	}

	fmt.Println(pgxstore.DoTx(ctx, g, "transfer", "order-7", func(ctx context.Context, tx pgx.Tx) (id int64, err error) {
		err = tx.QueryRow(ctx, "INSERT INTO transfers (cents) VALUES ($1) RETURNING id", 500).Scan(&id)
		return id, err
	}, onceward.Isolation(sql.LevelSerializable)))
}

func ExamplePostTx() {
	var (
		ctx      context.Context
		pool     *pgxpool.Pool
		receipts *outbox.Outbox[string] // opened on a Guard whose store is in this database
	)
	fmt.Println(pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "INSERT INTO orders (id) VALUES ($1)", "order-7"); err != nil {
			return err
		}
		_, err := pgxstore.PostTx(ctx, receipts, tx, "order-7")
		return err
	}))
}
