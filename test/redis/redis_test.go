// Package redis_test checks redisstore against real servers.
package redis_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/redisstore"
	"github.com/onceward/onceward/store/storetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, url string, opts ...redisstore.Option) *redisstore.Store {
	t.Helper()
	store, err := redisstore.Open(t.Context(), url, opts...)
	must(t, err)
	t.Cleanup(func() { store.Close() })
	return store
}

func admin(t *testing.T, s *testserver.Server) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: s.Addr})
	t.Cleanup(func() { client.Close() })
	return client
}

// do returns a function that calls a key with work that would give offered.
func do(t *testing.T, store onceward.Store, opts ...onceward.Option) func(key string, offered int) (int, error) {
	g, err := onceward.New(store, append(opts, onceward.Logger(nil))...)
	must(t, err)
	t.Cleanup(func() { g.Shutdown(t.Context()) })
	return func(key string, offered int) (int, error) {
		return onceward.Do(t.Context(), g, "op", key, func(context.Context) (int, error) { return offered, nil })
	}
}

func want(t *testing.T, call func(string, int) (int, error), key string, offered, want int) {
	t.Helper()
	if got, err := call(key, offered); got != want || err != nil {
		t.Fatalf("key %s: got %d, %v; want %d", key, got, err, want)
	}
}

func TestConformance(t *testing.T) {
	for name, start := range map[string]func(testing.TB, ...string) *testserver.Server{
		"Redis": testserver.Redis, "Valkey": testserver.Valkey, "Cluster": testserver.RedisCluster,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t)
			url := server.URL
			if len(server.Nodes) > 0 && !strings.Contains(url, "cluster=") {
				url += "?cluster=true"
			}
			storetest.Run(t, func(t *testing.T) onceward.Store { return open(t, url) })
		})
	}
}

func TestUsersClientWorksOnAfterScriptFlushAndStaysOpen(t *testing.T) {
	client := admin(t, testserver.Redis(t))
	store, err := redisstore.New(t.Context(), client)
	must(t, err)
	call := do(t, store)
	want(t, call, "a", 1, 1)
	must(t, client.ScriptFlush(t.Context()).Err())
	want(t, call, "a", 2, 1)
	want(t, call, "b", 3, 3)
	must(t, store.Close())
	must(t, client.Ping(t.Context()).Err())
}

func TestPrefixesShareNothing(t *testing.T) {
	url := testserver.Redis(t).URL
	outer := open(t, url, redisstore.Prefix("a"))
	want(t, do(t, open(t, url, redisstore.Prefix("a:op"))), "k", 1, 1)
	if page, _, err := outer.List(t.Context(), onceward.Query{}, ""); len(page) > 0 || err != nil {
		t.Errorf("listed %v, %v", page, err)
	}
	want(t, do(t, outer), "k", 2, 2)
}

func TestEvictingServerIsWarnedOf(t *testing.T) {
	for policy, warned := range map[string]bool{"allkeys-lru": true, "volatile-ttl": true, "noeviction": false} {
		var log bytes.Buffer
		open(t, testserver.Redis(t, "--maxmemory-policy", policy).URL, redisstore.Logger(slog.New(slog.NewTextHandler(&log, nil))))
		if strings.Contains(log.String(), "maxmemory-policy="+policy) != warned {
			t.Errorf("under %s, the log has %q", policy, &log)
		}
	}
}

func TestFullServerRefusesNewKeysAndReplaysOldOnes(t *testing.T) {
	server := testserver.Redis(t)
	call := do(t, open(t, server.URL))
	want(t, call, "old", 1, 1)
	must(t, admin(t, server).ConfigSet(t.Context(), "maxmemory", "1").Err())
	if _, err := call("new", 2); !errors.Is(err, onceward.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
	want(t, call, "old", 3, 1)
}

func TestForeignValueIsNeverAbsent(t *testing.T) {
	server := testserver.Redis(t)
	client, call := admin(t, server), do(t, open(t, server.URL), onceward.FailOpen())
	must(t, client.Set(t.Context(), "onceward:op:newer", "ow\x02"+strings.Repeat("x", 40), 0).Err())
	must(t, client.LPush(t.Context(), "onceward:op:list", "x").Err())
	for _, key := range []string{"newer", "list"} {
		if _, err := call(key, 1); !errors.Is(err, onceward.ErrDamaged) {
			t.Errorf("%s: got %v", key, err)
		}
	}
}
