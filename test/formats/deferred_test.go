package formats

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/journal"
	"github.com/onceward/onceward/test/harness"
)

// A deferringProxy is kept as its journal, and an export of its keys. One request
// is pending, one was refused by the upstream, and one is in doubt.
type deferringProxy struct{ encrypts bool }

var plainProxy, encryptingProxy = deferringProxy{}, deferringProxy{encrypts: true}

func (d deferringProxy) start(t *testing.T, upstream, store, folder string) *harness.Proxy {
	// Under any TTL, a kept request would one day be too old to send.
	flags := []string{"--journal", folder, "--defer", "/orders", "--ttl", "0", "--preserve-host"}
	if d.encrypts {
		dir := t.TempDir()
		save(t, dir, "key", hex.EncodeToString(encryptionKey))
		flags = append(flags, "--encryption-key-file", filepath.Join(dir, "key"))
	}
	return harness.StartProxy(t, upstream, store, flags...)
}

func stop(t *testing.T, proxy *harness.Proxy) {
	t.Helper()
	proxy.Signal(syscall.SIGTERM)
	if code := proxy.Wait(); code != 0 {
		t.Fatalf("exit code %d:\n%s", code, proxy.Log())
	}
}

func sendOrder(proxy *harness.Proxy, key string) harness.Answer {
	return proxy.Send(http.MethodPost, "/orders?gift=1", `{"item":"tea"}`, "Idempotency-Key", key, "Prefer", "respond-async",
		"Content-Type", "application/json", "Authorization", "Bearer a", "Tag", "one", "Tag", "two")
}

// orderEcho is what echo makes of the request of sendOrder.
const orderEcho = `POST shop.test /orders?gift=1 127.0.0.1 Bearer a [one two] {"item":"tea"}`

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a short body shows in the answer
	fmt.Fprintln(w, r.Method, r.Host, r.RequestURI, r.Header.Get("X-Forwarded-For"), r.Header.Get("Authorization"), r.Header["Tag"], string(body))
}

func (d deferringProxy) write(t *testing.T, dir string) {
	store, folder := harness.SQLite(t), filepath.Join(dir, journalDir)
	accept := func(proxy *harness.Proxy, key string) {
		if got := sendOrder(proxy, key); got.Status != http.StatusAccepted {
			t.Fatalf("%s: %+v", key, got)
		}
	}
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Idempotency-Key") == "doubted" {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer upstream.Close()
	proxy := d.start(t, upstream.URL, store, folder)
	accept(proxy, "refused")
	accept(proxy, "doubted")
	harness.Eventually(t, "both to fail", func() bool {
		entries := unfinishedEvents(t, folder)
		return entries[0].State == journal.StateFailed && entries[1].State == journal.StateFailed
	})
	stop(t, proxy)

	proxy = d.start(t, "http://"+testserver.FreeAddr(t), store, folder)
	accept(proxy, "pending")
	stop(t, proxy)
	check(t, os.Remove(filepath.Join(folder, "lock")))
	save(t, dir, listingFile, listEvents(t, folder))
	run(t, dir, "keys", "export", "--store", store, exportFile)
}

func (d deferringProxy) read(t *testing.T, dir string) {
	store, folder := harness.SQLite(t), filepath.Join(dir, journalDir)
	listing := listEvents(t, folder)
	checkListing(t, dir, listing)
	if readable := strings.Contains(listing, "Bearer a"); readable == d.encrypts {
		t.Errorf("the credentials are readable: %t", readable)
	}
	run(t, dir, "keys", "import", "--store", store, exportFile)
	for _, e := range unfinishedEvents(t, folder) {
		if strings.HasPrefix(e.ID, "refused") {
			run(t, dir, "journal", "retry", folder, e.ID)
		}
	}

	var sent sync.Map
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, again := sent.Swap(r.Header.Get("Idempotency-Key"), true); again {
			t.Errorf("%s was sent twice", r.Header.Get("Idempotency-Key"))
		}
		echo(w, r)
	}))
	defer upstream.Close()
	proxy := d.start(t, upstream.URL, store, folder)
	// The proxy sends this one only if it knows the stored reason for doubt.
	run(t, dir, "keys", "resolve", "--store", store, "doubted", "--did-not-happen")
	for _, key := range []string{"pending", "refused", "doubted"} {
		harness.Eventually(t, "the delivery of "+key, func() bool { _, ok := sent.Load(key); return ok })
		var got harness.Answer
		harness.Eventually(t, "the answer to "+key, func() bool { got = sendOrder(proxy, key); return got.Status != http.StatusAccepted })
		if !got.Replayed || got.Body != orderEcho+"\n" {
			t.Errorf("%s: got %+v, want a replay of %s", key, got, orderEcho)
		}
	}
	stop(t, proxy)
	if left := listEvents(t, folder); left != "" {
		t.Errorf("the journal still holds\n%s", left)
	}
}
