package sqlitestore_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/sqlitestore"
)

// A result outlives the program that made it.
func ExampleOpen() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)

	program := func(ctx context.Context) {
		store, err := sqlitestore.Open(ctx, filepath.Join(dir, "onceward.db"))
		if err != nil {
			panic(err)
		}
		defer store.Close()
		g, err := onceward.New(store)
		if err != nil {
			panic(err)
		}
		fmt.Println(onceward.Do(ctx, g, "charge", "order-7", func(context.Context) (string, error) {
			fmt.Println("charging")
			return "receipt-1", nil
		}))
	}
	program(context.Background())
	program(context.Background())
	// Output:
	// charging
	// receipt-1 <nil>
	// receipt-1 <nil>
}
