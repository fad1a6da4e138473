package outbox_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/outbox"
	"github.com/onceward/onceward/store/sqlitestore"
	"github.com/onceward/onceward/store/sqlstore"
)

// openShop returns a Guard on a new SQLite file that has a table of orders. A store on
// PostgreSQL or MySQL works in the same way.
func openShop(ctx context.Context) (g *onceward.Guard, db *sql.DB, remove func()) {
	dir, err := os.MkdirTemp("", "shop")
	exitOn(err)
	store, err := sqlitestore.Open(ctx, filepath.Join(dir, "shop.db"))
	exitOn(err)
	_, err = store.DB().ExecContext(ctx, "CREATE TABLE orders (id TEXT)")
	exitOn(err)
	g, err = onceward.New(store, onceward.Logger(nil))
	exitOn(err)
	return g, store.DB(), func() { exitOn(errors.Join(g.Shutdown(ctx), store.Close(), os.RemoveAll(dir))) }
}

func exitOn(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func printEvent(_ context.Context, event string) error {
	fmt.Println(event)
	return nil
}

// An order, its event and its key commit together, so a client's retry adds neither.
func Example() {
	ctx := context.Background()
	g, _, remove := openShop(ctx)
	defer remove()
	box, err := outbox.Open(ctx, g, "receipts", printEvent)
	exitOn(err)
	defer box.Close()

	for range 2 {
		_, err := sqlstore.DoTx(ctx, g, "place", "order-42", func(ctx context.Context, tx *sql.Tx) (string, error) {
			if _, err := tx.ExecContext(ctx, "INSERT INTO orders VALUES ('order-42')"); err != nil {
				return "", err
			}
			return box.Post(ctx, "a receipt for order-42")
		})
		exitOn(err)
	}
	exitOn(box.Drain(ctx))
	// Output: a receipt for order-42
}

func ExampleOutbox_PostTx() {
	ctx := context.Background()
	g, db, remove := openShop(ctx)
	defer remove()
	box, err := outbox.Open(ctx, g, "receipts", printEvent)
	exitOn(err)
	defer box.Close()

	tx, err := db.BeginTx(ctx, nil)
	exitOn(err)
	_, err = box.PostTx(ctx, tx, "this one rolls back")
	exitOn(err)
	exitOn(tx.Rollback())

	tx, err = db.BeginTx(ctx, nil)
	exitOn(err)
	_, err = box.PostTx(ctx, tx, "this one commits")
	exitOn(err)
	exitOn(tx.Commit())

	exitOn(box.Drain(ctx))
	// Output: this one commits
}

// The second event waits while the first is retried.
func ExampleInOrder() {
	ctx := context.Background()
	g, _, remove := openShop(ctx)
	defer remove()
	box, err := outbox.Open(ctx, g, "orders", func(ctx context.Context, event string) error {
		attempt := outbox.AttemptFrom(ctx).Number
		fmt.Println(event, "attempt", attempt)
		if event == "placed" && attempt == 1 {
			return errors.New("the warehouse is down")
		}
		return nil
	}, outbox.Backoff(10*time.Millisecond, time.Second))
	exitOn(err)
	defer box.Close()

	for _, event := range []string{"placed", "paid"} {
		_, err := box.Post(ctx, event, outbox.InOrder("order-42"))
		exitOn(err)
	}
	exitOn(box.Drain(ctx))
	// Output:
	// placed attempt 1
	// placed attempt 2
	// paid attempt 1
}

// While the reminder is pending, a second post of its id changes nothing.
func ExampleAfter() {
	ctx := context.Background()
	g, _, remove := openShop(ctx)
	defer remove()
	box, err := outbox.Open(ctx, g, "reminders", printEvent)
	exitOn(err)
	defer box.Close()

	for range 2 {
		_, err := box.Post(ctx, "your cart is waiting", outbox.ID("cart-7"), outbox.After(24*time.Hour))
		exitOn(err)
	}
	for e, err := range box.List(ctx) {
		exitOn(err)
		fmt.Println(e.ID, "is", e.State, "for", e.Due.Sub(e.Posted).Round(time.Minute))
	}
	// Output: cart-7 is pending for 24h0m0s
}

// A failed event holds up its key until it is retried or discarded.
func ExampleOutbox_Discard() {
	ctx := context.Background()
	g, _, remove := openShop(ctx)
	defer remove()
	box, err := outbox.Open(ctx, g, "orders", func(ctx context.Context, event string) error {
		if event == "gift-wrapped" {
			return onceward.Permanent(errors.New("the warehouse does not do that"))
		}
		return printEvent(ctx, event)
	})
	exitOn(err)
	defer box.Close()

	for _, event := range []string{"gift-wrapped", "shipped"} {
		_, err := box.Post(ctx, event, outbox.InOrder("order-42"))
		exitOn(err)
	}
	exitOn(box.Drain(ctx))
	for e, err := range box.List(ctx, outbox.StateFailed) {
		exitOn(err)
		fmt.Printf("%s failed: %s\n", e.Data, e.Reason)
		exitOn(box.Discard(ctx, e.ID))
	}
	exitOn(box.Drain(ctx))
	// Output:
	// "gift-wrapped" failed: the warehouse does not do that
	// shipped
}
