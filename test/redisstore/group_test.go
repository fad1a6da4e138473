package redisstore_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/redisstore"
)

// crowd is enough callers at once that most of them queue, and share a round trip.
const crowd = 96

func together(each func(i int)) {
	var wg sync.WaitGroup
	for i := range crowd {
		wg.Go(func() { each(i) })
	}
	wg.Wait()
}

func calls(t *testing.T, admin *redis.Client, command string) (n int) {
	t.Helper()
	if stats := admin.InfoMap(t.Context(), "commandstats").Item("Commandstats", "cmdstat_"+command); stats != "" {
		_, err := fmt.Sscanf(stats, "calls=%d", &n)
		must(t, err)
	}
	return n
}

// shared reports whether any two of the writes in load shared a script. Each script reads the time once.
func shared(t *testing.T, admin *redis.Client, load func()) bool {
	t.Helper()
	must(t, admin.ConfigResetStat(t.Context()).Err())
	load()
	return calls(t, admin, "time") < calls(t, admin, "set")
}

// claimAll may meet connections that were cut, so it ignores errors.
func claimAll(t *testing.T, store onceward.Store) func() {
	return func() {
		together(func(int) { _, _ = store.Swap(t.Context(), 0, record(fmt.Sprint(rand.Int()))) })
	}
}

func wantNoSharing(t *testing.T, admin *redis.Client, store onceward.Store) {
	t.Helper()
	for range 10 {
		if shared(t, admin, claimAll(t, store)) {
			t.Fatal("several keys shared a script")
		}
	}
	claim(t, store, fmt.Sprint(rand.Int()))
}

// asUser returns the URL of a new user with these rights.
func asUser(t *testing.T, server *testserver.Server, rights string) string {
	t.Helper()
	command := []any{"acl", "setuser", "app", "reset", "on", ">secret"}
	for right := range strings.FieldsSeq(rights) {
		command = append(command, right)
	}
	must(t, connect(t, server.Addr).Do(t.Context(), command...).Err())
	return "redis://app:secret@" + server.Addr
}

const leastRights = "+@connection +eval +evalsha +time +get +getrange +set +append +del +scan +info +wait +cluster|slots"

func TestKeysShareAScriptOnlyOnADirectConnection(t *testing.T) {
	t.Parallel()
	server := testserver.Redis(t)
	admin := connect(t, server.Addr)

	t.Run("BehindAProxy", func(t *testing.T) {
		wantNoSharing(t, admin, open(t, "redis://"+testserver.StartRelay(t, server.Addr).Addr))
	})
	t.Run("TheUsersClient", func(t *testing.T) {
		store, err := redisstore.New(t.Context(), connect(t, server.Addr))
		must(t, err)
		wantNoSharing(t, admin, store)
		must(t, store.Close())
	})
	t.Run("NoRightToProveIt", func(t *testing.T) {
		wantNoSharing(t, admin, open(t, asUser(t, server, "~onceward:* "+leastRights)))
	})
	t.Run("UntilANewConnectionIsInDoubt", func(t *testing.T) {
		store := open(t, asUser(t, server, "~onceward:* +multi +exec "+leastRights))
		for range 2 {
			eventually(t, "keys share a script", func() bool { return shared(t, admin, claimAll(t, store)) })
			must(t, admin.ClientKillByFilter(t.Context(), "user", "app").Err())
		}
		must(t, admin.Do(t.Context(), "acl", "setuser", "app", "-client|info").Err())
		wantNoSharing(t, admin, store)
	})
}

func TestEachKeyOfASharedScriptHasItsOwnOutcome(t *testing.T) {
	for name, start := range map[string]func(testing.TB, ...string) *testserver.Server{
		"Redis": testserver.Redis, "Valkey": testserver.Valkey,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, ctx := start(t), t.Context()
			admin := connect(t, server.Addr)
			store := open(t, asUser(t, server, "~onceward:op:* ~onceward:probe* +@all"))
			must(t, admin.HSet(ctx, "onceward:op:hash", "a", "b").Err())
			taken, large := claim(t, store, "taken"), record("large")
			large.Data = make([]byte, 600<<10)
			_, err := store.Swap(ctx, 0, large)
			must(t, err)

			for neighbour, check := range map[string]func() error{
				"of another type": func() error {
					got, err := store.Swap(ctx, rand.Uint64N(2), record("hash"))
					return errors.Join(err, unless(got.Unfinished && got.Data == nil, "not damaged"))
				},
				"taken": func() error {
					got, err := store.Swap(ctx, rand.Uint64N(2), record("taken"))
					return errors.Join(err, unless(got.Version == taken.Version && got.Age > 0, "not the first record"))
				},
				"gone": func() error {
					got, err := store.Swap(ctx, 1, record("gone"))
					return errors.Join(err, unless(got.Version == 0, "not absent"))
				},
				"large": func() error {
					got, err := store.Swap(ctx, 0, record("large"))
					return errors.Join(err, unless(len(got.Data) == len(large.Data), "not whole"))
				},
				"forbidden": func() error {
					_, err := store.Swap(ctx, 0, onceward.Record{Name: "other", Key: "k", Version: 1})
					return unless(isNotDone(err), "not refused")
				},
			} {
				must(t, admin.ScriptFlush(ctx).Err())
				for range 3 {
					together(func(i int) {
						outcome := check
						if i%8 != 7 {
							outcome = func() error { return claimAndReplace(t, store) }
						}
						if err := outcome(); err != nil {
							t.Errorf("with a key that is %s: %v", neighbour, err)
						}
					})
				}
			}
			eventually(t, "keys share a script", func() bool { return shared(t, admin, claimAll(t, store)) })
		})
	}
}

func unless(holds bool, problem string) error {
	if holds {
		return nil
	}
	return errors.New(problem)
}

func claimAndReplace(t *testing.T, store onceward.Store) error {
	key := fmt.Sprint(rand.Int())
	first, second := record(key), record(key)
	second.Data = []byte(key)
	_, claimErr := store.Swap(t.Context(), 0, first)
	_, replaceErr := store.Swap(t.Context(), first.Version, second)
	got, err := store.Get(t.Context(), "op", key)
	return errors.Join(claimErr, replaceErr, err, unless(got.Version == second.Version && string(got.Data) == key, "a neighbour's write is lost"))
}

func TestFullServerTakesResultsBesideRefusedClaims(t *testing.T) {
	t.Parallel()
	server, ctx := testserver.Redis(t), t.Context()
	store := open(t, server.URL)
	var running [crowd]onceward.Record
	for i := range running {
		running[i] = claim(t, store, fmt.Sprint(i))
	}
	must(t, connect(t, server.Addr).ConfigSet(ctx, "maxmemory", "1").Err())
	together(func(i int) {
		if i%2 == 0 {
			if _, err := store.Swap(ctx, 0, record(fmt.Sprint("new", i))); !isNotDone(err) {
				t.Errorf("a new claim gave %v, want NotDone", err)
			}
			return
		}
		result := record(running[i].Key)
		if got, err := store.Swap(ctx, running[i].Version, result); err != nil || got.Version != result.Version {
			t.Errorf("a result gave %v, %v", got, err)
		}
	})
}

func TestSharedWritesWaitForReplicas(t *testing.T) {
	t.Parallel()
	master, replica := replicated(t)
	store := open(t, master.URL+"?wait_replicas=1&wait_timeout=50ms")
	replica.Pause()
	defer replica.Resume()
	eventually(t, "keys share a script", func() bool {
		return shared(t, connect(t, master.Addr), func() {
			together(func(int) {
				if _, err := store.Swap(t.Context(), 0, record(fmt.Sprint(rand.Int()))); err == nil || isNotDone(err) {
					t.Errorf("a write that no replica has gave %v, want an error of unknown fate", err)
				}
			})
		})
	})
}

// A Cluster of one node takes any key, and refuses a script whose keys are in different slots.
func TestKeysStopSharingAScriptOnceTheServerHasSlots(t *testing.T) {
	t.Parallel()
	server := testserver.Start(t, testserver.Spec{
		Program: "redis-server", Package: "redis-server", Ready: "Ready to accept connections", ExtraPorts: 1,
		Args: func(s *testserver.Server) []string {
			return []string{s.WriteFile("redis.conf", ""), "--bind", "127.0.0.1", "--port", s.Port, "--dir", s.Dir, "--cluster-port", s.ExtraPorts[0]}
		},
	})
	store, admin := open(t, "redis://"+server.Addr), connect(t, server.Addr)
	eventually(t, "keys share a script", func() bool { return shared(t, admin, claimAll(t, store)) })

	server.WriteFile("redis.conf", "cluster-enabled yes\n")
	server.Restart()
	must(t, admin.ClusterAddSlotsRange(t.Context(), 0, 16383).Err())
	eventually(t, "the Cluster is up", func() bool { return claimAndReplace(t, store) == nil })
	refusals := func() string {
		return admin.InfoMap(t.Context(), "errorstats").Item("Errorstats", "errorstat_CROSSSLOT")
	}
	load := func() {
		together(func(int) {
			if err := claimAndReplace(t, store); err != nil {
				t.Error(err)
			}
		})
	}
	eventually(t, "a shared script is refused", func() bool {
		load()
		return refusals() != ""
	})
	before := refusals()
	load()
	if after := refusals(); after != before {
		t.Errorf("the store went on sharing scripts: refusals rose from %s to %s", before, after)
	}
}
