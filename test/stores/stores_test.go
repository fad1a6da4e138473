// Package stores_test runs the Guard over every store, in real time.
package stores_test

import (
	"path/filepath"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/memstore"
	"github.com/onceward/onceward/test/connect"
)

func TestGuardOnMemory(t *testing.T) {
	t.Parallel()
	store := memstore.New()
	runGuardCases(t, func(*testing.T) onceward.Store { return store })
}

func TestGuardOnSQLite(t *testing.T) {
	t.Parallel()
	runGuardCasesAt(t, connect.SQLite, filepath.Join(t.TempDir(), "onceward.db"))
}

func TestGuardOnRedis(t *testing.T) {
	t.Parallel()
	runGuardCasesAt(t, connect.Redis, testserver.Redis(t).URL)
}

func TestGuardOnValkey(t *testing.T) {
	t.Parallel()
	runGuardCasesAt(t, connect.Redis, testserver.Valkey(t).URL)
}

func TestGuardOnRedisCluster(t *testing.T) {
	t.Parallel()
	runGuardCasesAt(t, connect.Redis, testserver.RedisCluster(t).URL+"?cluster=true")
}

func TestGuardOnPostgreSQL(t *testing.T) {
	t.Parallel()
	runGuardCasesAt(t, connect.PostgreSQL, testserver.Postgres(t).DSN)
}

func TestGuardOnMariaDB(t *testing.T) {
	t.Parallel()
	runGuardCasesAt(t, connect.MySQL, testserver.MariaDB(t).DSN)
}

func TestGuardOnMySQL(t *testing.T) {
	t.Parallel()
	runGuardCasesAt(t, connect.MySQL, testserver.MySQL(t).DSN)
}

func runGuardCasesAt(t *testing.T, open func(testing.TB, string) onceward.Store, place string) {
	runGuardCases(t, func(t *testing.T) onceward.Store { return open(t, place) })
}
