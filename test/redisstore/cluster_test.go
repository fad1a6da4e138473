package redisstore_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/redisstore"
)

func TestCluster(t *testing.T) {
	t.Parallel()
	cluster := testserver.RedisCluster(t, "--repl-diskless-sync", "no")
	url := cluster.URL + "?cluster=true"
	store, first := open(t, url), connect(t, cluster.Addr)

	// keyOnFirst finds a new key in the first master's slots.
	n := 0
	keyOnFirst := func(t *testing.T, on bool) (key string, slot int64) {
		for ; ; n++ {
			key = fmt.Sprint("k", n)
			slot, err := first.ClusterKeySlot(t.Context(), "onceward:op:"+key).Result()
			must(t, err)
			if slot <= 5460 == on {
				n++
				return key, slot
			}
		}
	}

	t.Run("PlainURLIsRefused", func(t *testing.T) {
		_, err := redisstore.Open(t.Context(), cluster.URL)
		wantError(t, err, "cluster=true")
	})

	t.Run("HashTagsDoNotPileUp", func(t *testing.T) {
		for i := range 60 {
			claim(t, store, fmt.Sprint("{tenant}", i))
		}
		for _, node := range cluster.Nodes {
			if connect(t, node.Addr).DBSize(t.Context()).Val() == 0 {
				t.Errorf("%s has no key", node.Addr)
			}
		}
	})

	t.Run("SilentMasterHoldsUpNoOther", func(t *testing.T) {
		stuck, _ := keyOnFirst(t, true)
		free, _ := keyOnFirst(t, false)
		patient := open(t, url+"&read_timeout=1h")
		cluster.Pause()
		defer cluster.Resume()
		for range 4 { // each leaves its round trip hanging
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(20*time.Millisecond, cancel)
			_, err := patient.Get(ctx, "op", stuck)
			wantError(t, err, "get")
		}
		claim(t, patient, free)
	})

	t.Run("WaitsForTheKeysOwnReplica", func(t *testing.T) {
		replica := testserver.Start(t, testserver.Spec{
			Program: "redis-server", Package: "redis-server", Ready: "Ready to accept connections", ExtraPorts: 1,
			Args: func(s *testserver.Server) []string {
				return []string{"--bind", "127.0.0.1", "--port", s.Port, "--dir", s.Dir, "--cluster-enabled", "yes", "--cluster-port", s.ExtraPorts[0]}
			},
		})
		admin := connect(t, replica.Addr)
		must(t, admin.Do(t.Context(), "cluster", "meet", "127.0.0.1", cluster.Port, cluster.ExtraPorts[0]).Err())
		eventually(t, "the replica has joined", func() bool {
			return admin.ClusterReplicate(t.Context(), first.ClusterMyID(t.Context()).Val()).Err() == nil
		})
		key, _ := keyOnFirst(t, true)
		claim(t, open(t, url, redisstore.WaitForReplicas(1, time.Minute)), key)
		key, _ = keyOnFirst(t, false)
		_, err := open(t, url, redisstore.WaitForReplicas(1, 50*time.Millisecond)).Swap(t.Context(), 0, record(key))
		wantError(t, err, "0 of 1 replicas")
	})

	t.Run("FollowsAMovingSlot", func(t *testing.T) {
		ctx, target := t.Context(), cluster.Nodes[1]
		second := connect(t, target.Addr)
		from, to := first.ClusterMyID(ctx).Val(), second.ClusterMyID(ctx).Val()
		key, slot := keyOnFirst(t, true)
		rec, stale := claim(t, store, key), open(t, url)
		_, cursor, err := store.List(ctx, onceward.Query{}, "")
		must(t, err)

		must(t, second.Do(ctx, "cluster", "setslot", slot, "importing", from).Err())
		must(t, first.Do(ctx, "cluster", "setslot", slot, "migrating", to).Err())
		for _, moving := range first.ClusterGetKeysInSlot(ctx, int(slot), 100).Val() {
			must(t, first.Migrate(ctx, "127.0.0.1", target.Port, moving, 0, time.Minute).Err())
		}
		if got, err := store.Swap(ctx, 0, record(key)); err != nil || got.Version != rec.Version {
			t.Fatalf("a duplicate during the move gave %v, %v", got, err)
		}
		for _, node := range []*testserver.Server{target, cluster, cluster.Nodes[2]} {
			must(t, connect(t, node.Addr).Do(ctx, "cluster", "setslot", slot, "node", to).Err())
		}
		wantStored(t, stale, rec)
		_, _, err = store.List(ctx, onceward.Query{}, cursor)
		wantError(t, err, "start it again")
	})
}
