package bench

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/onceward/onceward/bench/internal/versus"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/redisstore"
)

// BenchmarkRedis compares first calls through a Guard with bare Redis commands.
func BenchmarkRedis(b *testing.B) {
	for goroutines, peer := range map[int]func(context.Context, *redis.Client, string) error{1: twoSteps, 64: usualLocking} {
		b.Run(fmt.Sprintf("goroutines=%d", goroutines), func(b *testing.B) {
			server := testserver.Redis(b)
			store, err := redisstore.Open(b.Context(), server.URL)
			check(b, err)
			b.Cleanup(func() { check(b, store.Close()) })
			client := redis.NewClient(&redis.Options{Addr: server.Addr, PoolSize: goroutines})
			b.Cleanup(func() { check(b, client.Close()) })
			versus.Run(b, goroutines, newCalls(b, "onceward", store), versus.Side{Name: "plain", Call: func(ctx context.Context, n uint64) error {
				return peer(ctx, client, fmt.Sprintf("plain:%016x%020d", n*0x9e3779b97f4a7c15, n))
			}})
		})
	}
}

// usualLocking is get, lock, get, set, unlock.
func usualLocking(ctx context.Context, c *redis.Client, key string) error {
	return errors.Join(
		missing(c.Get(ctx, key).Err()),
		c.SetNX(ctx, "lock:"+key, "owner", 30*time.Second).Err(),
		missing(c.Get(ctx, key).Err()),
		c.Set(ctx, key, "result", 24*time.Hour).Err(),
		c.Del(ctx, "lock:"+key).Err())
}

// twoSteps claims and completes, with no check of who owns the claim.
func twoSteps(ctx context.Context, c *redis.Client, key string) error {
	return errors.Join(
		missing(c.SetArgs(ctx, key, "running", redis.SetArgs{Mode: "NX", Get: true, TTL: 30 * time.Second}).Err()),
		c.Set(ctx, key, "result", 24*time.Hour).Err())
}

func missing(err error) error {
	if errors.Is(err, redis.Nil) {
		return nil
	}
	return errors.Join(errors.New("not a first call"), err)
}
