package memstore_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/memstore"
)

func ExampleMaxKeys() {
	guard, err := onceward.New(memstore.New(memstore.MaxKeys(2)), onceward.Logger(nil))
	if err != nil {
		log.Fatal(err)
	}
	for _, order := range []string{"a", "b", "c", "a"} {
		_, err := onceward.Do(context.Background(), guard, "ship", order, func(context.Context) (bool, error) {
			fmt.Println("shipping", order)
			return true, nil
		})
		if errors.Is(err, memstore.ErrFull) {
			fmt.Println("no room for", order)
		}
	}
	// Output:
	// shipping a
	// shipping b
	// no room for c
}

func ExampleEvict() {
	guard, err := onceward.New(memstore.New(memstore.MaxKeys(2), memstore.Evict()))
	if err != nil {
		log.Fatal(err)
	}
	for _, user := range []string{"ann", "bob", "ann", "cy", "ann"} {
		_, err := onceward.Do(context.Background(), guard, "greet", user, func(context.Context) (bool, error) {
			fmt.Println("hello,", user)
			return true, nil
		})
		if err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// hello, ann
	// hello, bob
	// hello, cy
	// hello, ann
}
