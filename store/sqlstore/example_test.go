package sqlstore_test

import (
	"context"
	"database/sql"
	"fmt"

	_ "modernc.org/sqlite"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/sqlstore"
)

func ExampleNew() {
	ctx := context.Background()
	db, err := sql.Open("sqlite", ":memory:") // the application's own database
	if err != nil {
		panic(err)
	}
	defer db.Close()
	db.SetMaxOpenConns(1) // each connection to :memory: is another database

	store, err := sqlstore.New(ctx, db, sqlstore.SQLite, sqlstore.Table("payments_once"))
	if err != nil {
		panic(err)
	}
	defer store.Close()
	g, err := onceward.New(store)
	if err != nil {
		panic(err)
	}
	for range 2 {
		fmt.Println(onceward.Do(ctx, g, "charge", "order-7", func(context.Context) (string, error) {
			fmt.Println("charging")
			return "receipt-1", nil
		}))
	}
	// Output:
	// charging
	// receipt-1 <nil>
	// receipt-1 <nil>
}

func ExampleDoTx() {
	ctx := context.Background()
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		panic(err)
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	if _, err := db.ExecContext(ctx, "CREATE TABLE orders (id INTEGER PRIMARY KEY)"); err != nil {
		panic(err)
	}
	store, err := sqlstore.New(ctx, db, sqlstore.SQLite)
	if err != nil {
		panic(err)
	}
	defer store.Close()
	g, err := onceward.New(store)
	if err != nil {
		panic(err)
	}

	for _, cart := range []string{"cart-7", "cart-7", "cart-8"} {
		id, err := sqlstore.DoTx(ctx, g, "order", cart, func(ctx context.Context, tx *sql.Tx) (id int, err error) {
			err = tx.QueryRowContext(ctx, "INSERT INTO orders DEFAULT VALUES RETURNING id").Scan(&id)
			return id, err
		})
		fmt.Println(cart, id, err)
	}
	// Output:
	// cart-7 1 <nil>
	// cart-7 1 <nil>
	// cart-8 2 <nil>
}

func ExampleSchema() {
	script, err := sqlstore.Schema(sqlstore.PostgreSQL, sqlstore.Table("once"))
	if err != nil {
		panic(err)
	}
	fmt.Print(script)
	// Output:
	// CREATE TABLE "once" (
	//     name       bytea NOT NULL,
	//     key        bytea NOT NULL,
	//     version    bigint NOT NULL,
	//     unfinished boolean NOT NULL,
	//     ttl        bigint NOT NULL,
	//     written    bigint NOT NULL,
	//     expires    bigint,
	//     data       bytea NOT NULL,
	//     PRIMARY KEY (name, key));
	// CREATE INDEX once_expiry ON "once" (expires) WHERE expires IS NOT NULL;
	// CREATE INDEX once_unfinished ON "once" (name, key) WHERE unfinished;
	// CREATE TABLE once_schema (version integer PRIMARY KEY);
	// INSERT INTO once_schema VALUES (1);
}
