package redisstore_test

import (
	"context"
	"log"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/redisstore"
)

func ExampleOpen() {
	ctx := context.Background()
	store, err := redisstore.Open(ctx, "redis://localhost:6379?prefix=shop")
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()

	g, err := onceward.New(store)
	if err != nil {
		log.Fatal(err)
	}
	defer g.Shutdown(ctx)
}

func ExampleNew() {
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{"localhost:7000", "localhost:7001"}})
	defer client.Close()

	store, err := redisstore.New(context.Background(), client, redisstore.WaitForReplicas(1, time.Second))
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
}
