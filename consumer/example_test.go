package consumer_test

import (
	"context"
	"fmt"
	"log"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/consumer"
	"github.com/onceward/onceward/store/memstore"
)

func Example() {
	g, err := onceward.New(memstore.New())
	if err != nil {
		log.Fatal(err)
	}
	type Order struct{ ID, Item string }
	c, err := consumer.New(g, "orders", func(o Order) string { return o.ID }, func(_ context.Context, o Order) error {
		fmt.Println("shipping", o.Item)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, order := range []Order{{"1", "tea"}, {"2", "milk"}, {"1", "tea"}} {
		if err := c.Handle(context.Background(), order); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println("duplicates:", c.Duplicates())
	// Output:
	// shipping tea
	// shipping milk
	// duplicates: 1
}

func ExampleRepository() {
	ctx := context.Background()
	g, err := onceward.New(memstore.New())
	if err != nil {
		log.Fatal(err)
	}
	ids, err := consumer.NewRepository(g, "orders")
	if err != nil {
		log.Fatal(err)
	}
	defer ids.Close(ctx)

	fmt.Println(ids.Add(ctx, "1"))
	fmt.Println(ids.Confirm(ctx, "1")) // once the whole exchange has succeeded
	fmt.Println(ids.Add(ctx, "1"))
	// Output:
	// true <nil>
	// true <nil>
	// false <nil>
}
