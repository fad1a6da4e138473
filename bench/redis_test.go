package bench

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/bench/internal/versus"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/redisstore"
)

// BenchmarkRedis compares first calls with two hand-written forms, which use a
// bare client and no Guard.
func BenchmarkRedis(b *testing.B) {
	for _, c := range []struct {
		goroutines int
		call       func(ctx context.Context, client *redis.Client, key, result string) error
	}{{64, lockingCall}, {1, twoStepCall}} {
		b.Run(fmt.Sprintf("goroutines=%d", c.goroutines), func(b *testing.B) {
			server := testserver.Redis(b)
			store := openRedis(b, server.URL)
			// A connection for each goroutine, so that none queues in the pool.
			client := redis.NewClient(&redis.Options{Addr: server.Addr, PoolSize: c.goroutines})
			b.Cleanup(func() { check(b, client.Close()) })
			versus.Run(b, c.goroutines, newCalls(b, store), func(ctx context.Context, n uint64) error {
				return c.call(ctx, client, "charge:"+uuidOf(n), strconv.FormatUint(n, 10))
			})
		})
	}
}

// BenchmarkRedisStoreAlone puts a Guard over a two-step form too, so that only
// the stores differ.
func BenchmarkRedisStoreAlone(b *testing.B) {
	server := testserver.Redis(b)
	store := openRedis(b, server.URL)
	client := redis.NewClient(&redis.Options{Addr: server.Addr, ContextTimeoutEnabled: true})
	b.Cleanup(func() { check(b, client.Close()) })
	versus.Run(b, 1, newCalls(b, store), newCalls(b, twoStepStore{client: client}))
}

// openRedis drops the warning that the server keeps nothing on disk, which would split a line of results.
func openRedis(b *testing.B, url string) onceward.Store {
	store, err := redisstore.Open(b.Context(), url, redisstore.Logger(slog.New(slog.DiscardHandler)))
	return closed(b, store, err)
}

// twoStepStore does only what a first call needs: a claim, and a write that checks
// who owns the key. It keeps no time, so it could not judge a lease.
type twoStepStore struct {
	onceward.Store
	client *redis.Client
}

func (s twoStepStore) Swap(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
	key := rec.Name + ":" + rec.Key
	value := append(binary.BigEndian.AppendUint64(nil, rec.Version), rec.Data...)
	if old == 0 {
		return rec, wantAbsent(s.client.SetArgs(ctx, key, value, redis.SetArgs{Mode: "NX", Get: true, TTL: rec.TTL}).Err())
	}
	return rec, setIfOwner.Run(ctx, s.client, []string{key}, binary.BigEndian.AppendUint64(nil, old), value, rec.TTL.Milliseconds()).Err()
}

var setIfOwner = redis.NewScript(`if redis.call('GETRANGE', KEYS[1], 0, 7) == ARGV[1] then
	return redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
end`)

// lockingCall is the usual get, lock, get, set, unlock.
func lockingCall(ctx context.Context, client *redis.Client, key, result string) error {
	if err := wantAbsent(client.Get(ctx, key).Err()); err != nil {
		return err
	}
	if locked, err := client.SetNX(ctx, key+":lock", "owner", 30*time.Second).Result(); !locked {
		return errors.Join(errors.New("not locked"), err)
	}
	if err := wantAbsent(client.Get(ctx, key).Err()); err != nil {
		return err
	}
	return errors.Join(client.Set(ctx, key, result, 24*time.Hour).Err(), client.Del(ctx, key+":lock").Err())
}

// twoStepCall is SET NX GET, then a SET that does not check who owns the key.
func twoStepCall(ctx context.Context, client *redis.Client, key, result string) error {
	if err := wantAbsent(client.SetArgs(ctx, key, "running", redis.SetArgs{Mode: "NX", Get: true, TTL: 30 * time.Second}).Err()); err != nil {
		return err
	}
	return client.Set(ctx, key, result, 24*time.Hour).Err()
}

func wantAbsent(err error) error {
	if errors.Is(err, redis.Nil) {
		return nil
	}
	return errors.Join(errors.New("not a first call"), err)
}
