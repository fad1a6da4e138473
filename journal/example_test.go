package journal_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/journal"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "events")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	type Order struct{ Item string }
	j, err := journal.Open(ctx, dir, func(ctx context.Context, order Order) error {
		attempt := journal.AttemptFrom(ctx)
		if attempt.Number == 1 {
			return errors.New("the database is down")
		}
		fmt.Println("saved", attempt.ID, order.Item)
		return nil
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer j.Close()

	receipt, err := j.Post(ctx, Order{"tea"}, journal.ID("order-42"))
	fmt.Println(receipt.State, err)
	fmt.Println(j.Drain(ctx))
	// Output:
	// pending <nil>
	// saved order-42 tea
	// <nil>
}

func ExampleJournal_List() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "events")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	j, err := journal.Open(ctx, dir, func(context.Context, string) error {
		return onceward.Permanent(errors.New("no such mailbox"))
	}, journal.Logger(nil))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer j.Close()
	receipt, err := j.Post(ctx, "Welcome!", journal.ID("mail-1"))
	fmt.Println(receipt.State, err)

	for e, err := range j.List(ctx) {
		fmt.Println(e.ID, e.Reason, err)
	}
	fmt.Println(j.Discard(ctx, "mail-1"), j.Stats().Failed)
	// Output:
	// failed <nil>
	// mail-1 no such mailbox <nil>
	// <nil> 0
}
