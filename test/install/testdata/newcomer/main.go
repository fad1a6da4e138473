// Newcomer is the least program that uses Onceward.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/memstore"
)

func main() {
	g, err := onceward.New(memstore.New())
	if err != nil {
		log.Fatal(err)
	}
	runs := 0
	for range 2 {
		n, err := onceward.Do(context.Background(), g, "count", "key", func(context.Context) (int, error) {
			runs++
			return runs, nil
		})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(n)
	}
}
