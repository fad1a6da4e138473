package bench

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/bench/internal/versus"
	"github.com/onceward/onceward/consumer"
	"github.com/onceward/onceward/internal/testserver"
)

// BenchmarkConsumer compares Handle on Redis with the usual deduplicator: one SET NX
// before the handler, which loses the message if that then fails.
func BenchmarkConsumer(b *testing.B) {
	for _, kind := range []string{"new", "duplicate"} {
		for _, goroutines := range []int{1, 64} {
			b.Run(fmt.Sprintf("%s/goroutines=%d", kind, goroutines), func(b *testing.B) {
				server := testserver.Redis(b)
				client := redis.NewClient(&redis.Options{Addr: server.Addr, PoolSize: goroutines})
				b.Cleanup(func() { check(b, client.Close()) })
				g, err := onceward.New(openRedis(b, server.URL))
				check(b, err)
				id := func(n uint64) string {
					if kind == "duplicate" {
						n %= 500 // the warm-up handles them all
					}
					return strconv.FormatUint(n, 10)
				}
				c, err := consumer.New(g, "orders", id, func(context.Context, uint64) error { return nil })
				check(b, err)
				versus.Run(b, goroutines, c.Handle,
					func(ctx context.Context, n uint64) error {
						return client.SetNX(ctx, "seen:"+id(n), 1, 7*24*time.Hour).Err()
					})
			})
		}
	}
}
