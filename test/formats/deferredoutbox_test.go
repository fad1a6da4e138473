package formats

import (
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/test/harness"
)

// keptDeferred is the SQLite store of a proxy with no journal. One request is pending, and one is in doubt.
const keptDeferred = "testdata/deferred-outbox1"

var writeDeferred = flag.Bool("write-deferred", false, "write "+keptDeferred+" before reading it; it must not exist")

func startOnOutbox(t *testing.T, upstream, dir string) *harness.Proxy {
	// Under any TTL, a kept request would one day be too old to send.
	return harness.StartProxy(t, upstream, "sqlite:"+filepath.Join(dir, sqliteFile), "--name", "http", "--defer", "/orders", "--ttl", "0", "--preserve-host")
}

func writeDeferredOutbox(t *testing.T) {
	dir := t.TempDir()
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer upstream.Close()
	proxy := startOnOutbox(t, upstream.URL, dir)
	sendOrder(proxy, "doubted")
	harness.Eventually(t, "it to fail", func() bool { return strings.Contains(proxy.Log(), "[in-doubt]") })
	stop(t, proxy)
	proxy = startOnOutbox(t, "http://"+testserver.FreeAddr(t), dir)
	sendOrder(proxy, "pending")
	stop(t, proxy)
	check(t, os.Mkdir(keptDeferred, 0o750))
	save(t, keptDeferred, sqliteFile, load(t, dir, sqliteFile))
}

func TestDeferredRequestsInAnOutboxAreKnownAndDelivered(t *testing.T) {
	if *writeDeferred {
		writeDeferredOutbox(t)
	}
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(keptDeferred)))

	// The proxy sees that the key is taken only if it gives the call the same id.
	proxy := startOnOutbox(t, "http://"+testserver.FreeAddr(t), dir)
	if got := proxy.Send(http.MethodPost, "/orders", "gin", "Idempotency-Key", "pending", "Authorization", "Bearer a"); got.Problem != "key-reused" {
		t.Errorf("another request with the pending key got %+v", got)
	}
	stop(t, proxy)

	var sent sync.Map
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, again := sent.Swap(r.Header.Get("Idempotency-Key"), true); again {
			t.Errorf("%s was sent twice", r.Header.Get("Idempotency-Key"))
		}
		echo(w, r)
	}))
	defer upstream.Close()
	proxy = startOnOutbox(t, upstream.URL, dir)
	run(t, dir, "keys", "resolve", "--store", "sqlite:"+sqliteFile, "doubted", "--did-not-happen")
	for _, key := range []string{"pending", "doubted"} {
		harness.Eventually(t, "the delivery of "+key, func() bool { _, ok := sent.Load(key); return ok })
		var got harness.Answer
		harness.Eventually(t, "the answer to "+key, func() bool { got = sendOrder(proxy, key); return got.Status != http.StatusAccepted })
		if !got.Replayed || got.Body != orderEcho+"\n" {
			t.Errorf("%s: got %+v, want a replay of %s", key, got, orderEcho)
		}
	}
	stop(t, proxy)
}
