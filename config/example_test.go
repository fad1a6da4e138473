package config_test

import (
	"context"
	"fmt"
	"log"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/config"
	"github.com/onceward/onceward/store/memstore"
)

func ExampleLoad() {
	// The file has io.github.vitorcezli.idempotence.ttl=60, among Spring's other keys.
	opts, err := config.Load("testdata/application.properties")
	if err != nil {
		log.Fatal(err)
	}
	store := memstore.New()
	g, err := onceward.New(store, opts...)
	if err != nil {
		log.Fatal(err)
	}

	ctx := context.Background()
	if _, err := onceward.Do(ctx, g, "welcome", "ada", func(context.Context) (bool, error) { return true, nil }); err != nil {
		log.Fatal(err)
	}
	rec, err := store.Get(ctx, "welcome", "ada")
	fmt.Println(rec.TTL, err)
	// Output: 1m0s <nil>
}

func ExampleFromEnv() {
	opts, err := config.FromEnv()
	if err != nil {
		log.Fatal(err)
	}
	// A later option wins, so ONCEWARD_WAIT can override this program's default.
	opts = append([]onceward.Option{onceward.Wait(0)}, opts...)
	_, err = onceward.New(memstore.New(), opts...)
	fmt.Println(err)
	// Output: <nil>
}
