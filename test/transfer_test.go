package test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/test/harness"
)

// succeed runs a command that must exit with 0, and returns its standard output.
func succeed(t *testing.T, args ...string) string {
	t.Helper()
	got := harness.Run(t, t.TempDir(), args...)
	if got.Code != 0 {
		t.Fatalf("%q: %+v", args, got)
	}
	return got.Stdout
}

func TestKeysReplayAfterMovingThroughEveryStore(t *testing.T) {
	keyFile := filepath.Join(t.TempDir(), "keys")
	if err := os.WriteFile(keyFile, []byte(strings.Repeat("5a", 32)+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	upstream := harness.StartUpstream(t, func(r *http.Request) {
		if r.Header.Get("Idempotency-Key") == "lost" {
			panic(http.ErrAbortHandler)
		}
	})
	store := harness.SQLite(t)
	proxy := harness.StartProxy(t, upstream.URL, store, "--encryption-key-file", keyFile)
	answers := map[string]string{}
	for i := range 50 {
		key := fmt.Sprint("order-", i)
		answers[key] = proxy.Order(key).Body
	}
	proxy.Order("lost")
	proxy.Kill()

	for _, next := range []string{
		testserver.Redis(t).URL, testserver.Postgres(t).URL, testserver.MariaDB(t).URL, harness.SQLite(t),
	} {
		file := filepath.Join(t.TempDir(), "keys.jsonl")
		succeed(t, "keys", "export", "--store", store, file)
		for _, want := range []string{"51 imported, 0 identical, 0 conflicting\n", "0 imported, 51 identical, 0 conflicting\n"} {
			if got := succeed(t, "keys", "import", "--store", next, file); got != want {
				t.Fatalf("into %s: got %q, want %q", next, got, want)
			}
		}
		if got := succeed(t, "keys", "list", "--store", next, "--state", "in-doubt"); !strings.Contains(got, "lost") {
			t.Errorf("in %s, the keys in doubt are %q", next, got)
		}
		store = next
	}

	if got := succeed(t, "keys", "get", "order-1", "--show-body", "--store", store); !strings.Contains(got, "it is encrypted") {
		t.Errorf("without the encryption key: %s", got)
	}
	proxy = harness.StartProxy(t, upstream.URL, store, "--encryption-key-file", keyFile)
	for key, body := range answers {
		if got := proxy.Order(key); !got.Replayed || got.Body != body {
			t.Errorf("%s: got %+v, want a replay of %s", key, got, body)
		}
	}
	if got := proxy.Order("lost"); got.Problem != "outcome-unknown" {
		t.Errorf("the key in doubt got %+v", got)
	}
	if got := harness.StartProxy(t, upstream.URL, store).Order("order-1"); got.Status < 500 {
		t.Errorf("a proxy without the encryption key answered %+v", got)
	}
	if upstream.Total() != 51 {
		t.Errorf("the upstream ran %d times, want 51", upstream.Total())
	}
}
