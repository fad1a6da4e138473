package storeurl

import (
	"crypto/x509"
	"database/sql"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testserver"
)

// use opens a store, and has several callers write, read and list at once.
func use(t *testing.T, url string, create bool) error {
	t.Helper()
	store, err := Open(t.Context(), url, create, nil)
	if err != nil {
		return err
	}
	var callers errgroup.Group
	for i := range 16 {
		callers.Go(func() error {
			rec := onceward.Record{Name: "n", Key: fmt.Sprint("\xff", i), Version: 1<<63 + 1, Data: []byte{0, '\''}}
			_, swapErr := store.Swap(t.Context(), 0, rec)
			_, _, listErr := store.List(t.Context(), onceward.Query{}, "")
			got, err := store.Get(t.Context(), rec.Name, rec.Key)
			if err == nil && string(got.Data) != string(rec.Data) {
				err = fmt.Errorf("read back %+v", got)
			}
			return errors.Join(swapErr, listErr, err)
		})
	}
	return errors.Join(callers.Wait(), store.Close())
}

// expect checks that url works if want is empty, and otherwise fails with want.
func expect(t *testing.T, url string, create bool, want string) {
	t.Helper()
	err := use(t, url, create)
	if text := fmt.Sprint(err); (err == nil) != (want == "") || !strings.Contains(text, want) || strings.Contains(text, "hush") {
		t.Errorf("%s: got %v, want %q", url, err, want)
	}
}

func execute(t *testing.T, driver, dsn string, statements ...string) {
	t.Helper()
	db, err := sql.Open(driver, dsn)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for _, statement := range statements {
		if _, err := db.ExecContext(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
	}
}

func expectTableOnlyOnRequest(t *testing.T, url string) {
	t.Helper()
	expect(t, url, false, "no table onceward_records")
	expect(t, url, false, "no table onceward_records")
	expect(t, url+"?table=mine", true, "")
	expect(t, url+"?table=mine", false, "")
	expect(t, url, false, "no table onceward_records")
	expect(t, url+"?table=a-b", true, "invalid store URL")
}

func TestPostgresURLsReachTheirTableAlsoThroughPgBouncer(t *testing.T) {
	t.Parallel()
	db := testserver.Postgres(t)
	expectTableOnlyOnRequest(t, "postgresql://postgres@"+db.Addr+"/postgres")

	// This pooler keeps no statements, and gives each transaction another connection.
	pooler := testserver.Start(t, testserver.Spec{
		Program: "pgbouncer", Package: "pgbouncer", Ready: "process up", Unprivileged: true,
		Args: func(s *testserver.Server) []string {
			return []string{s.WriteFile("pgbouncer.ini", fmt.Sprintf(`[databases]
shop = host=127.0.0.1 port=%s dbname=postgres user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
server_reset_query_always = 1
`, db.Port, s.Port, s.WriteFile("users", `"ann" "hush/@ &"`+"\n")))}
		},
	})
	expect(t, "postgres://ann:hush%2F@%20&@"+pooler.Addr+"/shop", true, "")
	expect(t, "postgres://ann@"+pooler.Addr+"/shop?password=hush/%40%20%26&table=mine", false, "")
	expect(t, "postgres://ann:hush@"+pooler.Addr+"/shop", false, "authentication failed")
}

// certificate writes one for 127.0.0.1 where a server that runs as another user can read it.
func certificate(t *testing.T) (certFile, keyFile string) {
	t.Helper()
	web := httptest.NewTLSServer(nil)
	web.Close()
	key, keyErr := x509.MarshalPKCS8PrivateKey(web.TLS.Certificates[0].PrivateKey)
	dir, dirErr := os.MkdirTemp("", "onceward-tls")
	if err := errors.Join(keyErr, dirErr); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	certFile, keyFile = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	if err := errors.Join(
		os.Chmod(dir, 0o755),
		os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}), 0o644),
		os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o644),
	); err != nil {
		t.Fatal(err)
	}
	return certFile, keyFile
}

func TestMySQLURLsReachTheirTable(t *testing.T) {
	t.Parallel()
	cert, key := certificate(t)
	db := testserver.MariaDB(t, "--ssl-cert="+cert, "--ssl-key="+key)
	expectTableOnlyOnRequest(t, db.URL)
	expect(t, db.URL+"?nosuch=1", true, `no parameter "nosuch"`)
	expect(t, db.URL+"?tls=maybe", true, "tls is true")
	expect(t, "mysql://root@"+db.Addr, true, "name the database")

	execute(t, "mysql", db.DSN, "CREATE USER ann@localhost IDENTIFIED BY 'hush/@' REQUIRE SSL", "GRANT ALL ON onceward.* TO ann@localhost")
	url := "mysql://ann:hush%2F@@" + db.Addr + "/onceward"
	expect(t, url, true, "")
	expect(t, url+"?ssl-ca="+cert, true, "")
	expect(t, url+"?ssl-mode=REQUIRED", true, "")
	expect(t, url+"?tls=true", true, "certificate")
	expect(t, url+"?tls=false", true, "Access denied")
}
