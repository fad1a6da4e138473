package redisstore_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/redisstore"
)

func TestWriteWaitsForReplicas(t *testing.T) {
	t.Parallel()
	master, replica := replicated(t)
	patient := open(t, master.URL, redisstore.WaitForReplicas(1, time.Minute))
	kept := claim(t, patient, "kept")
	if connect(t, replica.Addr).Exists(t.Context(), "onceward:op:kept").Val() != 1 {
		t.Error("the replica lacks a confirmed write")
	}

	replica.Pause()
	rec, url := record("k"), master.URL+"?wait_replicas=1&wait_timeout=50ms"
	for range 2 { // the second is a resend, on a connection that has written nothing
		_, err := open(t, url).Swap(t.Context(), 0, rec)
		wantError(t, err, "0 of 1 replicas")
		if isNotDone(err) {
			t.Error("a write that the master has is marked NotDone")
		}
	}
	hasty := open(t, url)
	if got, err := hasty.Swap(t.Context(), 0, record("kept")); err != nil || got.Version != kept.Version {
		t.Errorf("a replay needs no replica, but gave %v, %v", got, err)
	}
	_, err := hasty.Delete(t.Context(), kept.Name, kept.Key, kept.Version)
	wantError(t, err, "0 of 1 replicas")

	replica.Resume()
	_, err = patient.Swap(t.Context(), 0, rec)
	must(t, err)
}

// Since Redis 7.2, WAIT ignores writes that its own connection did not make.
func TestResendWaitsForReplicasOnValkey(t *testing.T) {
	t.Parallel()
	master := testserver.Valkey(t, "--repl-diskless-sync", "no")
	replica := testserver.Valkey(t, "--replicaof", "127.0.0.1", master.Port)
	url := master.URL + "?wait_replicas=1&wait_timeout=50ms"
	eventually(t, "the replica follows", serves(t, open(t, url)))
	replica.Pause()
	_, err := open(t, url).Swap(t.Context(), 0, claim(t, open(t, master.URL), "k"))
	wantError(t, err, "0 of 1 replicas")
}

func TestNeverReadsFromAReplica(t *testing.T) {
	t.Parallel()
	master, demoted := testserver.Redis(t), testserver.Redis(t)
	store := open(t, demoted.URL)
	must(t, connect(t, demoted.Addr).Do(t.Context(), "replicaof", "127.0.0.1", master.Port).Err())
	_, err := store.Get(t.Context(), "op", "k")
	wantError(t, err, "READONLY")
	_, err = redisstore.Open(t.Context(), demoted.URL)
	wantError(t, err, "needs a master")
}

func TestSentinelFailoverKeepsConfirmedRecords(t *testing.T) {
	t.Parallel()
	master, _ := replicated(t)
	sentinel := testserver.Start(t, testserver.Spec{
		Program: "redis-server", Package: "redis-server", Ready: "+monitor",
		Args: func(s *testserver.Server) []string {
			return []string{s.WriteFile("sentinel.conf", fmt.Sprintf(`bind 127.0.0.1
port %s
sentinel monitor main 127.0.0.1 %s 1
sentinel down-after-milliseconds main 1500
sentinel failover-timeout main 3000
`, s.Port, master.Port)), "--sentinel"}
		},
	})
	admin := redis.NewSentinelClient(&redis.Options{Addr: sentinel.Addr})
	defer admin.Close()
	eventually(t, "Sentinel knows the replica", func() bool {
		replicas := admin.Replicas(t.Context(), "main").Val()
		return len(replicas) == 1 && strings.Contains(replicas[0]["master-link-status"], "ok")
	})

	url := "redis://" + sentinel.Addr + "?master_name=main"
	store := open(t, url)
	claim(t, store, "connected")
	rec := claim(t, open(t, url+"&wait_replicas=1&wait_timeout=1m"), "k")
	master.Kill()
	eventually(t, "the replica has taken over", serves(t, store))
	wantStored(t, store, rec)
}
