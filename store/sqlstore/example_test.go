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
