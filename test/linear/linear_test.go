// Package linear_test checks that every store is linearizable, even while its
// replies are lost.
package linear_test

import (
	"context"
	"net"
	"path/filepath"
	"testing"

	"github.com/anishathalye/porcupine"
	"github.com/go-sql-driver/mysql"
	"github.com/redis/go-redis/v9"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/memstore"
	"github.com/onceward/onceward/store/redisstore"
	"github.com/onceward/onceward/test/connect"
)

func TestMemoryIsLinearizable(t *testing.T) {
	t.Parallel()
	store := memstore.New()
	wantLinearizable(t, func() onceward.Store { return store })
}

func TestSQLiteIsLinearizable(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "keys.db")
	wantLinearizable(t, func() onceward.Store { return connect.SQLite(t, path) })
}

func TestRedisIsLinearizable(t *testing.T) {
	t.Parallel()
	server := testserver.Redis(t)
	relay := testserver.StartRelay(t, server.Addr)
	wantLinearizable(t, func() onceward.Store { return connect.Redis(t, relay.Via(server.URL)) }, relay)
}

func TestValkeyIsLinearizable(t *testing.T) {
	t.Parallel()
	server := testserver.Valkey(t)
	relay := testserver.StartRelay(t, server.Addr)
	wantLinearizable(t, func() onceward.Store { return connect.Redis(t, relay.Via(server.URL)) }, relay)
}

func TestRedisClusterIsLinearizable(t *testing.T) {
	t.Parallel()
	cluster := testserver.RedisCluster(t)
	var relays []*testserver.Relay
	for _, node := range cluster.Nodes {
		relays = append(relays, testserver.StartRelay(t, node.Addr))
	}
	// Nodes announce their own addresses, so it takes a dialer to put relays between.
	dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
		for _, relay := range relays {
			addr = relay.Via(addr)
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
	wantLinearizable(t, func() onceward.Store {
		client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{cluster.Addr}, Dialer: dial})
		t.Cleanup(func() { client.Close() })
		store, err := redisstore.New(t.Context(), client)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { store.Close() })
		return store
	}, relays...)
}

func TestPostgreSQLIsLinearizable(t *testing.T) {
	t.Parallel()
	server := testserver.Postgres(t)
	relay := testserver.StartRelay(t, server.Addr)
	wantLinearizable(t, func() onceward.Store { return connect.PostgreSQL(t, relay.Via(server.DSN)) }, relay)
}

func TestMariaDBIsLinearizable(t *testing.T) {
	t.Parallel()
	_ = mysql.SetLogger(&mysql.NopLogger{}) // it would report each lost reply
	server := testserver.MariaDB(t)
	relay := testserver.StartRelay(t, server.Addr)
	// A write is many statements, and only the loss of the last reply leaves it unknown.
	wantLinearizableLosing(t, []string{"", "COMMIT"}, func() onceward.Store { return connect.MySQL(t, relay.Via(server.DSN)) }, relay)
}

// wantLinearizable opens three handles on one store, whose replies pass the relays.
func wantLinearizable(t *testing.T, open func() onceward.Store, relays ...*testserver.Relay) {
	wantLinearizableLosing(t, []string{""}, open, relays...)
}

// wantLinearizableLosing drops the replies to requests that hold each text in turn.
func wantLinearizableLosing(t *testing.T, texts []string, open func() onceward.Store, relays ...*testserver.Relay) {
	histories := record(t, []onceward.Store{open(), open(), open()}, func(round int) {
		for _, relay := range relays {
			relay.DropRepliesTo(texts[round%len(texts)], 1)
		}
	})
	var total, written, unknown int
	for _, h := range histories {
		if verdict := h.check(); verdict != porcupine.Ok {
			t.Fatalf("the history of key %s is %s:\n%s", h.key, verdict, h)
		}
		total += len(h.ops)
		for _, op := range h.ops {
			switch req, got := op.Input.(request), op.Output.(reply); {
			case got.unknown:
				unknown++
			case req.method == swap && got.version == req.new:
				written++
			}
		}
	}
	t.Logf("%d operations, %d swaps that won, %d of unknown outcome", total, written, unknown)
	if written < keys || (unknown > 0) != (len(relays) > 0) {
		t.Error("writes should win, and have unknown outcomes only where replies are lost")
	}
}
