package testserver

import (
	"strings"
	"testing"
	"time"
)

// Redis starts a Redis server that saves nothing, unless args say otherwise:
// "--appendonly", "yes".
func Redis(tb testing.TB, args ...string) *Server {
	tb.Helper()
	return startRedis(tb, redisSpec("redis-server", args))
}

// Valkey is like [Redis].
func Valkey(tb testing.TB, args ...string) *Server {
	tb.Helper()
	return startRedis(tb, redisSpec("valkey-server", args))
}

// RedisCluster starts three masters that share the slots, and returns the first.
// Its Nodes are all three.
func RedisCluster(tb testing.TB, args ...string) *Server {
	tb.Helper()
	spec := redisSpec("redis-server", args)
	common := spec.Args
	spec.ExtraPorts = 1
	spec.Args = func(s *Server) []string {
		return append(common(s), "--cluster-enabled", "yes", "--cluster-port", s.ExtraPorts[0], "--cluster-announce-ip", loopback)
	}
	nodes := []*Server{startRedis(tb, spec), startRedis(tb, spec), startRedis(tb, spec)}
	first := nodes[0]
	first.Nodes = nodes
	first.Run("redis-cli", "--cluster", "create", nodes[0].Addr, nodes[1].Addr, nodes[2].Addr, "--cluster-yes")

	deadline := time.Now().Add(patience)
	for _, node := range nodes {
		for !strings.Contains(node.Run("redis-cli", "-h", loopback, "-p", node.Port, "cluster", "info"), "cluster_state:ok") {
			if time.Now().After(deadline) {
				tb.Fatalf("the cluster did not form:\n%s", node.Log())
			}
			time.Sleep(50 * time.Millisecond)
		}
	}
	return first
}

func redisSpec(program string, args []string) Spec {
	return Spec{
		Program: program, Package: program, Ready: "Ready to accept connections",
		Args: func(s *Server) []string {
			return append([]string{"--bind", loopback, "--port", s.Port, "--dir", s.Dir, "--save", ""}, args...)
		},
	}
}

func startRedis(tb testing.TB, spec Spec) *Server {
	tb.Helper()
	s := Start(tb, spec)
	s.URL = "redis://" + s.Addr
	return s
}
