package flow_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/store/sqlitestore"
	"github.com/onceward/onceward/store/sqlstore"
)

// openGuard returns a Guard on a new SQLite file.
func openGuard(ctx context.Context) (g *onceward.Guard, cleanUp func()) {
	dir, err := os.MkdirTemp("", "flow")
	if err != nil {
		log.Fatal(err)
	}
	store, err := sqlitestore.Open(ctx, filepath.Join(dir, "shop.db"))
	if err != nil {
		log.Fatal(err)
	}
	g, err = onceward.New(store, onceward.Logger(slog.New(slog.DiscardHandler)))
	if err != nil {
		log.Fatal(err)
	}
	return g, func() { _ = errors.Join(g.Shutdown(ctx), store.Close(), os.RemoveAll(dir)) }
}

// The second step fails once. The function then runs again, and the first step is replayed.
func Example() {
	ctx := context.Background()
	g, cleanUp := openGuard(ctx)
	defer cleanUp()

	warehouseIsUp := false
	checkout, err := flow.Open(ctx, g, "checkout", func(ctx context.Context, item string) (string, error) {
		charge, err := flow.Step(ctx, "charge", func(context.Context) (string, error) {
			fmt.Println("charging for the", item)
			return "ch_1", nil
		})
		if err != nil {
			return "", err
		}
		return flow.Step(ctx, "ship", func(context.Context) (string, error) {
			if !warehouseIsUp {
				fmt.Println("the warehouse is down")
				warehouseIsUp = true
				return "", errors.New("try later")
			}
			return "shipped, and paid by " + charge, nil
		})
	})
	if err != nil {
		log.Fatal(err)
	}
	defer checkout.Close()

	fmt.Println(checkout.Run(ctx, "order-1", "lamp"))
	fmt.Println(checkout.Run(ctx, "order-1", "lamp"))
	_, err = checkout.Run(ctx, "order-1", "clock")
	fmt.Println("mismatch:", errors.Is(err, onceward.ErrMismatch))
	// Output:
	// charging for the lamp
	// the warehouse is down
	// shipped, and paid by ch_1 <nil>
	// shipped, and paid by ch_1 <nil>
	// mismatch: true
}

// A permanent error aborts the flow, and the finished steps are undone in reverse.
func ExampleUndo() {
	ctx := context.Background()
	g, cleanUp := openGuard(ctx)
	defer cleanUp()

	cancel := func(_ context.Context, booking string) error {
		fmt.Println("cancelling", booking)
		return nil
	}
	trip, err := flow.Open(ctx, g, "trip", func(ctx context.Context, parts []string) (int, error) {
		for _, part := range parts {
			_, err := flow.Step(ctx, "book "+part, func(context.Context) (string, error) {
				if part == "car" {
					return "", onceward.Permanent(errors.New("no car is left"))
				}
				fmt.Println("booking", part)
				return part + "-1", nil
			}, flow.Undo(cancel))
			if err != nil {
				return 0, err
			}
		}
		return len(parts), nil
	})
	if err != nil {
		log.Fatal(err)
	}
	defer trip.Close()

	_, err = trip.Run(ctx, "trip-1", []string{"flight", "hotel", "car"})
	fmt.Println(err)
	// Output:
	// booking flight
	// booking hotel
	// cancelling hotel-1
	// cancelling flight-1
	// no car is left
}

// A step that times out is in doubt. It parks its flow until someone says what became of it.
func ExampleFlow_Resolve() {
	ctx := context.Background()
	g, cleanUp := openGuard(ctx)
	defer cleanUp()

	checkout, err := flow.Open(ctx, g, "checkout", func(ctx context.Context, cents int) (string, error) {
		return flow.Step(ctx, "charge", func(context.Context) (string, error) {
			fmt.Println("charging", cents)
			return "", context.DeadlineExceeded
		})
	})
	if err != nil {
		log.Fatal(err)
	}
	defer checkout.Close()

	_, err = checkout.Run(ctx, "order-1", 4200)
	fmt.Println("pending:", errors.Is(err, flow.ErrPending), "in doubt:", errors.Is(err, onceward.ErrInDoubt))

	entry, err := checkout.Get(ctx, "order-1")
	if err != nil {
		log.Fatal(err)
	}
	step := entry.Steps[0]
	fmt.Println(entry.State, "at", step.Name)

	// The provider's dashboard shows that the charge was made.
	if err := checkout.Resolve(ctx, step.Record, onceward.Happened("ch_1")); err != nil {
		log.Fatal(err)
	}
	if err := checkout.Drain(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(checkout.Result(ctx, "order-1"))
	// Output:
	// charging 4200
	// pending: true in doubt: true
	// parked at charge
	// ch_1 <nil>
}

// A flow that is started in a transaction exists only if that commits.
func ExampleFlow_Start() {
	ctx := context.Background()
	g, cleanUp := openGuard(ctx)
	defer cleanUp()

	welcome, err := flow.Open(ctx, g, "welcome", func(ctx context.Context, user string) (string, error) {
		return flow.Step(ctx, "mail", func(context.Context) (string, error) { return "mailed " + user, nil })
	})
	if err != nil {
		log.Fatal(err)
	}
	defer welcome.Close()

	signUp := func(user string, failure error) error {
		_, err := sqlstore.DoTx(ctx, g, "sign-up", user, func(ctx context.Context, _ *sql.Tx) (bool, error) {
			if err := welcome.Start(ctx, user, user); err != nil {
				return false, err
			}
			return true, failure
		})
		return err
	}
	fmt.Println(signUp("user-1", nil))
	fmt.Println(signUp("user-2", errors.New("rolled back")))

	if err := welcome.Drain(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(welcome.Result(ctx, "user-1"))
	_, err = welcome.Result(ctx, "user-2")
	fmt.Println("not found:", errors.Is(err, flow.ErrNotFound))
	// Output:
	// <nil>
	// rolled back
	// mailed user-1 <nil>
	// not found: true
}
