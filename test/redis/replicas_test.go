package redis_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/test/harness"
)

func startPair(t *testing.T) (master, replica *testserver.Server) {
	master = testserver.Redis(t, "--repl-diskless-sync-delay", "0")
	replica = testserver.Redis(t, "--replicaof", "127.0.0.1", master.Port)
	client := admin(t, master)
	harness.Eventually(t, "the replica to catch up", func() bool {
		return client.Set(t.Context(), "probe", "", 0).Err() == nil && admin(t, replica).Exists(t.Context(), "probe").Val() == 1
	})
	return master, replica
}

func TestWorkWaitsForReplicas(t *testing.T) {
	t.Parallel()
	master, replica := startPair(t)
	call := do(t, open(t, "redis://"+master.Addr+"?wait_replicas=1&wait_timeout=1500ms"))
	want(t, call, "a", 1, 1)
	replica.Kill()
	if got, err := call("b", 2); !errors.Is(err, onceward.ErrUnavailable) || !strings.Contains(err.Error(), "0 of 1 replicas") {
		t.Errorf("got %d, %v", got, err)
	}
}

func TestKeysSurviveASentinelFailover(t *testing.T) {
	t.Parallel()
	master, replica := startPair(t)
	sentinel := testserver.Start(t, testserver.Spec{
		Program: "redis-server", Package: "redis-server", Ready: "+slave slave " + replica.Addr,
		Args: func(s *testserver.Server) []string {
			return []string{s.WriteFile("sentinel.conf", strings.Join([]string{
				"bind 127.0.0.1", "port " + s.Port, "dir " + s.Dir,
				"sentinel monitor main 127.0.0.1 " + master.Port + " 1",
				"sentinel down-after-milliseconds main 1500", "sentinel failover-timeout main 3000",
			}, "\n")), "--sentinel"}
		},
	})
	call := do(t, open(t, "redis://"+sentinel.Addr+"?master_name=main"))
	want(t, call, "before", 1, 1)
	harness.Eventually(t, "the result to be replicated", func() bool {
		const key = "onceward:op:before"
		return admin(t, replica).Get(t.Context(), key).Val() == admin(t, master).Get(t.Context(), key).Val()
	})
	master.Kill()
	harness.Eventually(t, "service to return", func() bool {
		_, err := call("after", 2)
		return err == nil
	})
	want(t, call, "before", 3, 1)
}
