//go:build unix

package deploy_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/onceward/onceward/test/harness"
)

func TestHTTP2RunsOnceAndReplaysInEitherProtocol(t *testing.T) {
	id := newIdentity(t)
	upstream := harness.StartUpstream(t, func(r *http.Request) {
		if proto := r.Header.Get("X-Forwarded-Proto"); proto != "https" {
			t.Errorf("X-Forwarded-Proto is %q", proto)
		}
	})
	proxy := harness.StartProxy(t, upstream.URL, "memory:", id.install(t, t.TempDir())...)
	client, answers := id.client(t, true), make([]answer, 20)
	var copies sync.WaitGroup
	for i := range answers {
		copies.Go(func() { answers[i] = order(client, proxy.URL, "k") })
	}
	copies.Wait()
	for _, a := range answers {
		a.want(t, 201, `{"order":1}`)
		if a.ProtoMajor != 2 {
			t.Fatalf("it spoke %s", a.Proto)
		}
	}
	if a := order(id.client(t, false), proxy.URL, "k"); a.ProtoMajor != 1 || !a.replayed() {
		t.Errorf("over HTTP/1.1, the retry got %+v", a)
	}
	for range 2 {
		send(client, http.MethodPost, proxy.URL+"/orders", "", "Idempotency-Key", "no body").want(t, 201, `{"order":2}`)
	}
}

// cutOff is an upstream that dies in the middle of each answer, once proceed yields.
func cutOff(t *testing.T, proceed <-chan struct{}) (url string, runs *atomic.Int32) {
	runs = new(atomic.Int32)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		runs.Add(1)
		_, _ = io.Copy(w, r.Body)
		_ = http.NewResponseController(w).Flush()
		select {
		case <-proceed:
		case <-r.Context().Done():
		}
		panic(http.ErrAbortHandler)
	}))
	t.Cleanup(upstream.Close)
	return upstream.URL, runs
}

func TestResponseCutOffOverHTTP2DoesNotLookWhole(t *testing.T) {
	id, proceed := newIdentity(t), make(chan struct{})
	upstream, runs := cutOff(t, proceed)
	proxy := harness.StartProxy(t, upstream, "memory:", id.install(t, t.TempDir())...)
	client := id.client(t, true)
	req, err := http.NewRequest(http.MethodPost, proxy.URL+"/orders", strings.NewReader(`{"item":"tea"}`))
	check(t, err)
	req.Header = http.Header{"Idempotency-Key": {"k"}, "Content-Type": {"application/json"}}
	res, err := client.Do(req)
	check(t, err)
	defer res.Body.Close()
	close(proceed)
	if _, err := io.ReadAll(res.Body); err == nil || res.ProtoMajor != 2 {
		t.Errorf("over %s, the body ended with %v", res.Proto, err)
	}
	order(client, proxy.URL, "k").want(t, 500, "outcome-unknown")
	if runs.Load() != 1 {
		t.Errorf("it ran %d times", runs.Load())
	}
}

func TestDrainOverHTTP2FinishesEveryStream(t *testing.T) {
	id, finish, keys := newIdentity(t), make(chan struct{}), []string{"a", "b", "c"}
	upstream, store := harness.StartUpstream(t, holdUntil(finish)), harness.SQLite(t)
	flags := append(id.install(t, t.TempDir()), "--log-format", "json", "--ignore-host")
	proxy, client := harness.StartProxy(t, upstream.URL, store, flags...), id.client(t, true)
	answers := make(chan answer, len(keys))
	for i, key := range keys {
		go func() { answers <- order(client, proxy.URL, key) }()
		harness.Eventually(t, "the order to run", func() bool { return upstream.Total() == i+1 })
	}
	proxy.Signal(syscall.SIGTERM)
	awaitLine(t, proxy, "draining")
	close(finish)
	for range keys {
		(<-answers).want(t, 201, "order")
	}
	if code := proxy.Wait(); code != 0 {
		t.Errorf("exit code %d:\n%s", code, proxy.Log())
	}
	next := harness.StartProxy(t, upstream.URL, store, flags...)
	for _, key := range keys {
		if a := order(client, next.URL, key); !a.replayed() {
			t.Errorf("after a restart, %s got %+v", key, a)
		}
	}
}

func TestClientCertificatesAreRequiredAndSIGHUPRenewsAll(t *testing.T) {
	dir, upstream := t.TempDir(), harness.StartUpstream(t, nil)
	server, ann, bob := newIdentity(t), newIdentity(t), newIdentity(t)
	proxy := harness.StartProxy(t, upstream.URL, "memory:", append(server.install(t, dir), "--client-ca", save(t, dir, "ca.pem", ann.cert))...)
	admits := func(client *http.Client) bool {
		client.CloseIdleConnections()
		return send(client, http.MethodPost, proxy.URL, "tea").err == nil
	}
	reload := func() {
		before := strings.Count(proxy.Log(), "SIGHUP")
		proxy.Signal(syscall.SIGHUP)
		harness.Eventually(t, "the reload", func() bool { return strings.Count(proxy.Log(), "SIGHUP") > before })
	}
	resuming, connected := server.client(t, false, ann), server.client(t, true, ann)
	if !admits(resuming) || !admits(connected) || admits(server.client(t, true)) || admits(server.client(t, true, bob)) || upstream.Total() != 2 {
		t.Fatalf("it does not admit its own clients alone:\n%s", proxy.Log())
	}

	save(t, dir, "ca.pem", bob.cert)
	reload()
	if admits(resuming) || !admits(server.client(t, true, bob)) {
		t.Errorf("the authority was not replaced:\n%s", proxy.Log())
	}

	renewed := newIdentity(t)
	save(t, dir, "cert.pem", renewed.cert)
	reload()
	if !admits(server.client(t, true, bob)) {
		t.Errorf("a certificate without its key displaced the old one:\n%s", proxy.Log())
	}
	renewed.install(t, dir)
	reload()
	if !admits(renewed.client(t, true, bob)) {
		t.Errorf("the certificate was not renewed:\n%s", proxy.Log())
	}
	order(connected, proxy.URL, "on the old connection").want(t, 201, "order")
}

func TestWrongTLSSettingsAreNamed(t *testing.T) {
	dir, id := t.TempDir(), newIdentity(t)
	good, junk := id.install(t, dir), save(t, dir, "junk", []byte("junk"))
	for _, c := range []struct {
		flags []string
		want  string
	}{
		{good[:2], "--tls-cert and --tls-key go together"},
		{[]string{"--client-ca", good[1]}, "--client-ca needs --tls-cert"},
		{[]string{"--tls-cert", "absent", "--tls-key", good[3]}, "--tls-cert: no such file"},
		{[]string{"--tls-cert", good[1], "--tls-key", save(t, dir, "other", newIdentity(t).key)}, "does not match"},
		{slices.Concat(good, []string{"--client-ca", junk}), "--client-ca: "},
	} {
		got := harness.Run(t, dir, append([]string{"proxy", "--upstream", "http://127.0.0.1:1", "--listen", "127.0.0.1:0"}, c.flags...)...)
		if got.Code != 2 || !strings.Contains(got.Stderr, c.want) {
			t.Errorf("%v: %+v", c.flags, got)
		}
	}
}

func TestCertificatesSavedOnWindowsAreRead(t *testing.T) {
	windows := func(text []byte) []byte {
		return append([]byte("\ufeff"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...)
	}
	dir, id := t.TempDir(), newIdentity(t)
	flags := identity{windows(id.cert), windows(id.key)}.install(t, dir)
	proxy := harness.StartProxy(t, harness.StartUpstream(t, nil).URL, "memory:", append(flags, "--client-ca", flags[1])...)
	order(id.client(t, true, id), proxy.URL, "k").want(t, 201, "order")
}
