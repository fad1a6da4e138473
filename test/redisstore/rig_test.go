// Package redisstore_test checks the Redis store against real servers.
package redisstore_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/redisstore"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want one with %q", err, text)
	}
}

func open(t *testing.T, url string, opts ...redisstore.Option) *redisstore.Store {
	t.Helper()
	store, err := redisstore.Open(t.Context(), url, opts...)
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

func connect(t *testing.T, addr string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: addr})
	t.Cleanup(func() { client.Close() })
	return client
}

func guard(t *testing.T, store onceward.Store, opts ...onceward.Option) *onceward.Guard {
	t.Helper()
	g, err := onceward.New(store, opts...)
	must(t, err)
	t.Cleanup(func() { must(t, g.Shutdown(context.Background())) })
	return g
}

func record(key string) onceward.Record {
	return onceward.Record{Name: "op", Key: key, Version: rand.Uint64() | 1, Data: []byte("data")}
}

// claim writes a new record.
func claim(t *testing.T, store onceward.Store, key string) onceward.Record {
	t.Helper()
	rec := record(key)
	got, err := store.Swap(t.Context(), 0, rec)
	if err != nil || got.Version != rec.Version {
		t.Fatalf("claim of %q: got version %#x, %v", key, got.Version, err)
	}
	return rec
}

func wantStored(t *testing.T, store onceward.Store, rec onceward.Record) {
	t.Helper()
	if got, err := store.Get(t.Context(), rec.Name, rec.Key); err != nil || got.Version != rec.Version {
		t.Fatalf("Get of %q: got version %#x, %v; want %#x", rec.Key, got.Version, err, rec.Version)
	}
}

func list(t *testing.T, store onceward.Store, q onceward.Query) (all []onceward.Record) {
	t.Helper()
	for cursor := ""; ; {
		page, next, err := store.List(t.Context(), q, cursor)
		must(t, err)
		all = append(all, page...)
		cursor = next
		if cursor == "" {
			return all
		}
	}
}

func isNotDone(err error) bool {
	return reflect.TypeOf(err) == reflect.TypeOf(onceward.NotDone(context.Canceled)) || err != nil && isNotDone(errors.Unwrap(err))
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func serves(t *testing.T, store onceward.Store) func() bool {
	return func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := store.Swap(ctx, 0, record(strconv.Itoa(rand.Int())))
		return err == nil
	}
}

// replicated starts a master and a replica that confirms writes.
func replicated(t *testing.T) (master, replica *testserver.Server) {
	master = testserver.Redis(t, "--repl-diskless-sync", "no")
	replica = testserver.Redis(t, "--replicaof", "127.0.0.1", master.Port)
	eventually(t, "the replica follows", serves(t, open(t, master.URL+"?wait_replicas=1&wait_timeout=100ms")))
	return master, replica
}
