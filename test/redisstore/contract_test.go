package redisstore_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/redisstore"
	"github.com/onceward/onceward/store/storetest"
)

func TestContract(t *testing.T) {
	for name, start := range map[string]func(testing.TB, ...string) *testserver.Server{
		"Redis": testserver.Redis, "Valkey": testserver.Valkey, "Cluster": testserver.RedisCluster,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t)
			url := fmt.Sprintf("%s?cluster=%t", server.URL, server.Nodes != nil)
			storetest.Run(t, func(t *testing.T) onceward.Store { return open(t, url, redisstore.Prefix(t.Name())) })
		})
	}
}

func TestPrefixesShareNothing(t *testing.T) {
	t.Parallel()
	server := testserver.Redis(t)
	var stores []*redisstore.Store
	for _, prefix := range []string{"a", "a:op", "ab", "a*", "a%3F", "%5Ba%5D", "a%5C"} {
		store := open(t, server.URL+"?prefix="+prefix)
		claim(t, store, "k")
		claim(t, store, "op:k")
		stores = append(stores, store)
	}
	for i, store := range stores {
		if got := list(t, store, onceward.Query{}); len(got) != 2 {
			t.Errorf("store %d lists %v, want its own two records", i, got)
		}
	}
}

func TestForeignValueIsDamagedEvenUnderFailOpen(t *testing.T) {
	t.Parallel()
	server, ctx := testserver.Redis(t), t.Context()
	store, admin := open(t, server.URL), connect(t, server.Addr)
	_, err := onceward.Do(ctx, guard(t, store), "op", "newer", func(context.Context) (int, error) { return 1, nil })
	must(t, err)
	must(t, admin.SetRange(ctx, "onceward:op:newer", 2, "\x02").Err())
	must(t, admin.MSet(ctx, "onceward:op:empty", "", "onceward:op:short", "ow\x01", "onceward:op:text", strings.Repeat("x", 99)).Err())
	must(t, admin.HSet(ctx, "onceward:op:hash", "a", "b").Err())

	g := guard(t, store, onceward.FailOpen())
	keys := []string{"newer", "empty", "short", "text", "hash"}
	for _, key := range keys {
		_, err := onceward.Do(ctx, g, "op", key, func(context.Context) (int, error) { return 1, nil })
		if !errors.Is(err, onceward.ErrDamaged) {
			t.Errorf("%s: got %v, want ErrDamaged", key, err)
		}
	}
	if got := list(t, store, onceward.Query{Unfinished: true}); len(got) != len(keys) {
		t.Errorf("listed %d damaged records, want %d", len(got), len(keys))
	}
}

func TestUnfinishedListingLeavesResultsOnTheServer(t *testing.T) {
	t.Parallel()
	server := testserver.Redis(t)
	store, done := open(t, server.URL), record("done")
	done.Data = make([]byte, 4<<20)
	_, err := store.Swap(t.Context(), 0, done)
	must(t, err)
	if got := list(t, store, onceward.Query{Unfinished: true}); len(got) != 0 {
		t.Errorf("listed %d records, want none", len(got))
	}
	sent, err := strconv.Atoi(connect(t, server.Addr).InfoMap(t.Context(), "stats").Item("Stats", "total_net_output_bytes"))
	if err != nil || sent > 1<<20 {
		t.Errorf("the server sent %d bytes, %v", sent, err)
	}
}

func TestWorksOnAfterScriptFlush(t *testing.T) {
	t.Parallel()
	server := testserver.Redis(t)
	store, admin := open(t, server.URL), connect(t, server.Addr)
	for round := range 3 {
		errs := make([]error, 32)
		var wg sync.WaitGroup
		for i := range errs {
			wg.Go(func() { _, errs[i] = store.Swap(t.Context(), 0, record(fmt.Sprint(round, "-", i))) })
		}
		wg.Wait()
		must(t, errors.Join(errs...))
		must(t, admin.ScriptFlush(t.Context()).Err())
	}
	if got := list(t, store, onceward.Query{}); len(got) != 96 {
		t.Errorf("listed %d records, want 96", len(got))
	}
}

func TestWarnsOfEvictionWithoutConfig(t *testing.T) {
	t.Parallel()
	for policy, warns := range map[string]bool{"noeviction": false, "allkeys-lru": true, "volatile-ttl": true} {
		server := testserver.Redis(t, "--maxmemory-policy", policy, "--rename-command", "CONFIG", "", "--appendonly", "yes")
		var log bytes.Buffer
		open(t, server.URL, redisstore.Logger(slog.New(slog.NewTextHandler(&log, nil))))
		if warns != strings.Contains(log.String(), "maxmemory-policy="+policy) || !warns && log.Len() > 0 {
			t.Errorf("%s: logged %q", policy, &log)
		}
	}
}

func TestCloseLeavesTheUsersClientAlone(t *testing.T) {
	t.Parallel()
	client := connect(t, testserver.Redis(t).Addr)
	store, err := redisstore.New(t.Context(), client)
	must(t, err)
	claim(t, store, "k")
	must(t, store.Close())
	if _, err := store.Swap(t.Context(), 0, record("late")); !isNotDone(err) {
		t.Errorf("a write after Close gave %v, want NotDone", err)
	}
	must(t, client.Ping(t.Context()).Err())
	if client.Options().ContextTimeoutEnabled {
		t.Error("the store changed the client's options")
	}
	_, err = redisstore.New(t.Context(), (*redis.Ring)(nil))
	wantError(t, err, "*redis.Ring")
}

// ElastiCache Serverless refuses a script that names no key.
func TestEveryScriptNamesAKey(t *testing.T) {
	t.Parallel()
	server := testserver.Redis(t)
	admin := connect(t, server.Addr)
	must(t, admin.ConfigSet(t.Context(), "slowlog-log-slower-than", "0").Err())
	store := open(t, server.URL)
	rec := claim(t, store, "k")
	list(t, store, onceward.Query{})
	_, err := store.Delete(t.Context(), rec.Name, rec.Key, rec.Version)
	must(t, err)

	commands, err := admin.SlowLogGet(t.Context(), 128).Result()
	must(t, err)
	scripts := 0
	for _, command := range commands {
		if strings.HasPrefix(command.Args[0], "eval") {
			scripts++
			if command.Args[2] == "0" || !strings.HasPrefix(command.Args[3], redisstore.DefaultPrefix) {
				t.Errorf("%q names no key of the store", command.Args)
			}
		}
	}
	if scripts < 4 {
		t.Errorf("the server logged %d scripts, want the probe and one for each step", scripts)
	}
}
