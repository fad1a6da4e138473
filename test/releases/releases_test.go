// These tests are a rolling upgrade: each released program shares a store with
// today's. What either has done, the other never runs again. Today's replays all
// that the release stored, while the release may refuse what today's stored.
package releases

import (
	"os"
	"strings"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/test/connect"
	"github.com/onceward/onceward/test/harness"
)

// released holds the commit of each release. It is only added to.
var released = []string{
	"5d573d17c406c77e2cdc3d00b6ba41b7475266eb",
}

var stores = []struct {
	name  string
	start func(testing.TB) (url string)
	open  func(tb testing.TB, url string) onceward.Store
}{
	{"sqlite", harness.SQLite, openSQLite},
	{"redis", func(tb testing.TB) string { return testserver.Redis(tb).URL }, connect.Redis},
	{"postgres", func(tb testing.TB) string { return testserver.Postgres(tb, "fsync=off").URL }, connect.PostgreSQL},
	{"mariadb", func(tb testing.TB) string { return testserver.MariaDB(tb, "--innodb-flush-log-at-trx-commit=0").URL }, openMariaDB},
}

func openSQLite(tb testing.TB, url string) onceward.Store {
	return connect.SQLite(tb, strings.TrimPrefix(url, "sqlite:"))
}

func openMariaDB(tb testing.TB, url string) onceward.Store {
	address, database, _ := strings.Cut(strings.TrimPrefix(url, "mysql://root@"), "/")
	return connect.MySQL(tb, "root@tcp("+address+")/"+database)
}

func TestMain(m *testing.M) { os.Exit(harness.SlowMain(m)) }

// Run a part with, say, -run '/./sqlite/keys/webhook'.
func TestAReleaseSharesAStoreWithToday(t *testing.T) {
	for _, commit := range released {
		t.Run(commit[:7], func(t *testing.T) {
			release := harness.Release(t, commit)
			for _, store := range stores {
				t.Run(store.name, func(t *testing.T) {
					t.Parallel()
					url := store.start(t)
					t.Run("keys", func(t *testing.T) { testKeys(t, release, url) })
					t.Run("journal", func(t *testing.T) { testJournal(t, release, url) })
					t.Run("handover", func(t *testing.T) { testHandover(t, release, url, store.open) })
				})
			}
		})
	}
}
