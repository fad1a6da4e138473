package formats

import (
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/signature"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/test/harness"
)

// keptInbox has an inbox in a SQLite store, and one in a journal. In each, one delivery is pending, and one has failed.
const keptInbox, inboxSecret = "testdata/inbox1", "whsec_kept"

var writeInbox = flag.Bool("write-inbox", false, "write "+keptInbox+" before reading it; it must not exist")

// An inbox is in the journal if it has one, and otherwise in the store.
type inbox struct{ store, journal string }

func inboxesIn(t *testing.T, dir string) map[string]inbox {
	return map[string]inbox{
		"outbox":  {store: "sqlite:" + filepath.Join(dir, sqliteFile)},
		"journal": {store: harness.SQLite(t), journal: filepath.Join(dir, journalDir)},
	}
}

func (in inbox) start(t *testing.T, upstream, triedFor string) *harness.Proxy {
	dir := t.TempDir()
	save(t, dir, "secret", inboxSecret)
	// Under any TTL, a kept delivery would one day be too old to send.
	return harness.StartProxy(t, upstream, in.store, "--name", "http", "--sender", "stripe", "--secret-file", filepath.Join(dir, "secret"),
		"--inbox", "--inbox-for", triedFor, "--webhook-ttl", "0", "--journal", in.journal)
}

func (in inbox) operate(t *testing.T, verb string, flags ...string) string {
	if in.journal != "" {
		return run(t, t.TempDir(), append([]string{"journal", verb, in.journal}, flags...)...)
	}
	return run(t, t.TempDir(), append([]string{"outbox", verb, "deferred:http", "--store", in.store}, flags...)...)
}

func stripe(t *testing.T) *signature.Verifier {
	v, err := signature.New(signature.Named("stripe"), []string{inboxSecret})
	check(t, err)
	return v
}

func eventBody(id string) string { return `{"id":"` + id + `"}` }

func sendEvent(t *testing.T, proxy *harness.Proxy, id string) harness.Answer {
	signed := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/hooks", nil)
	stripe(t).Sign(signed, []byte(eventBody(id)), time.Now())
	return proxy.Send(http.MethodPost, "/hooks", eventBody(id), "Stripe-Signature", signed.Header.Get("Stripe-Signature"))
}

func writeInboxes(t *testing.T) {
	dir := t.TempDir()
	upstream := httptest.NewServer(http.NotFoundHandler())
	defer upstream.Close()
	for _, in := range inboxesIn(t, dir) {
		proxy := in.start(t, upstream.URL, "1ms")
		sendEvent(t, proxy, "evt_failed")
		harness.Eventually(t, "it to fail", func() bool { return strings.Contains(proxy.Log(), "[undelivered]") })
		stop(t, proxy)
		proxy = in.start(t, "http://"+testserver.FreeAddr(t), "1h")
		sendEvent(t, proxy, "evt_pending")
		stop(t, proxy)
	}
	check(t, os.Remove(filepath.Join(dir, journalDir, "lock")))
	check(t, os.CopyFS(filepath.Join(keptInbox, journalDir), os.DirFS(filepath.Join(dir, journalDir))))
	save(t, keptInbox, sqliteFile, load(t, dir, sqliteFile))
}

func TestAKeptInboxIsKnownAndDelivered(t *testing.T) {
	if *writeInbox {
		writeInboxes(t)
	}
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(keptInbox)))
	for name, in := range inboxesIn(t, dir) {
		t.Run(name, in.read)
	}
}

func (in inbox) read(t *testing.T) {
	if listing := in.operate(t, "list"); !strings.Contains(listing, "404 page not found") {
		t.Errorf("the last answer is not in\n%s", listing)
	}
	proxy := in.start(t, "http://"+testserver.FreeAddr(t), "876000h")
	for _, id := range []string{"evt_pending", "evt_failed"} {
		if got := sendEvent(t, proxy, id); got.Status != http.StatusOK || !got.Replayed {
			t.Errorf("a repeat of %s got %+v", id, got)
		}
	}
	stop(t, proxy)

	// The files are over a minute old, so the failed delivery outlasts a refusal only if its age is renewed.
	in.operate(t, "retry", "--all")
	var taken sync.Map
	var refusal sync.Once
	verifier := stripe(t)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short body fails the check
		if err := verifier.Verify(r, body, time.Now()); err != nil {
			t.Errorf("%s: %v", body, err)
		}
		refused := false
		if string(body) == eventBody("evt_failed") {
			refusal.Do(func() { refused = true })
		}
		if refused {
			w.WriteHeader(http.StatusNotFound)
		} else if _, again := taken.Swap(string(body), true); again {
			t.Errorf("%s was delivered twice", body)
		}
	}))
	defer upstream.Close()
	proxy = in.start(t, upstream.URL, "1m")
	for _, id := range []string{"evt_pending", "evt_failed"} {
		harness.Eventually(t, "the delivery of "+id, func() bool { _, ok := taken.Load(eventBody(id)); return ok })
	}
	stop(t, proxy)
}
