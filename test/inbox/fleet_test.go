package inbox

import (
	"database/sql"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/sqlstore"
	"github.com/onceward/onceward/test/harness"
)

// A fleet is two proxies that share an inbox in PostgreSQL, and their upstream.
type fleet struct {
	t        *testing.T
	upstream *upstream
	store    string
	db       *sql.DB
	secrets  string
	proxies  [2]atomic.Pointer[harness.Proxy] // nil while one restarts
	// cuts counts, for each event, the faults that found its delivery in flight.
	cuts [events]int32
}

func startFleet(t *testing.T) *fleet {
	f := &fleet{t: t, store: testserver.Postgres(t).URL, secrets: filepath.Join(t.TempDir(), "secrets")}
	f.upstream = &upstream{t: t, addr: testserver.FreeAddr(t)}
	t.Cleanup(f.upstream.stop)
	var err error
	f.db, err = sql.Open("pgx", f.store)
	f.check(err)
	t.Cleanup(func() { f.db.Close() })
	f.check(os.WriteFile(f.secrets, []byte(secret+"\n"), 0o600))
	f.startProxy(0)
	f.startProxy(1)
	return f
}

func (f *fleet) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fleet) startProxy(i int) {
	f.proxies[i].Store(harness.StartProxy(f.t, "http://"+f.upstream.addr, f.store,
		"--sender", "stripe", "--secret-file", f.secrets, "--inbox", "--lease", "4s", "--log-level", "error"))
}

// url is that of proxy i, or of the other while i restarts, as a load balancer would have it.
func (f *fleet) url(i int) string {
	for ; ; i = 1 - i {
		if p := f.proxies[i].Load(); p != nil {
			return p.URL
		}
	}
}

func (f *fleet) restartProxy(i int) {
	f.strike(func() {
		f.proxies[i].Load().Kill()
		f.proxies[i].Store(nil)
	})
	f.startProxy(i)
}

// strike causes a fault, and notes the events whose delivery has begun and is not recorded as
// done. The upstream answers nothing meanwhile, or a repeat could finish before it was noted.
func (f *fleet) strike(fault func()) {
	f.upstream.answering.Lock()
	defer f.upstream.answering.Unlock()
	fault()
	rows, err := f.db.QueryContext(f.t.Context(), "SELECT key FROM "+sqlstore.DefaultTable+" WHERE unfinished")
	f.check(err)
	defer rows.Close()
	for rows.Next() {
		var key string
		f.check(rows.Scan(&key))
		if event, found := eventIn(key); found {
			f.cuts[event]++
		}
	}
	f.check(rows.Err())
}

// queued counts the events that are pending or have failed.
func (f *fleet) queued() (n int) {
	f.check(f.db.QueryRowContext(f.t.Context(), "SELECT count(*) FROM "+sqlstore.DefaultTable+"_outbox").Scan(&n))
	return n
}
