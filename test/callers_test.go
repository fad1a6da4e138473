package test

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/test/harness"
)

// A tokenKey signs tokens without the library that verifies them.
type tokenKey string

func (k tokenKey) private() ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(fmt.Appendf(nil, "%32s", k))
}

var base64URL = base64.RawURLEncoding.EncodeToString

func (k tokenKey) bearer(subject string, expiry time.Time) string {
	signed := base64URL(fmt.Appendf(nil, `{"alg":"EdDSA","kid":%q}`, k)) + "." +
		base64URL(fmt.Appendf(nil, `{"iss":"us","aud":"shop","sub":%q,"exp":%d}`, subject, expiry.Unix()))
	return "Bearer " + signed + "." + base64URL(ed25519.Sign(k.private(), []byte(signed)))
}

// startKeyServer publishes the key that current holds, and fails while that is "".
func startKeyServer(t *testing.T, current *atomic.Value) (flags []string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		key := current.Load().(tokenKey)
		if key == "" {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprintf(w, `{"keys":[{"kty":"OKP","crv":"Ed25519","kid":%q,"x":%q}]}`, key, base64URL(key.private().Public().(ed25519.PublicKey)))
	}))
	t.Cleanup(server.Close)
	return []string{"--scope", "jwt:sub", "--jwks", server.URL, "--jwt-issuer", "us", "--jwt-audience", "shop"}
}

// wantAnswer takes "ran", "replayed", "deferred" or a problem.
func wantAnswer(t *testing.T, a harness.Answer, want string) {
	t.Helper()
	got := a.Problem
	switch {
	case a.Replayed:
		got = "replayed"
	case a.Status == http.StatusCreated:
		got = "ran"
	case a.Status == http.StatusAccepted:
		got = "deferred"
	}
	if got != want {
		t.Errorf("got %+v, want %s", a, want)
	}
}

func TestTokensNameTheCaller(t *testing.T) {
	t.Parallel()
	const first, second, down = tokenKey("first"), tokenKey("second"), tokenKey("")
	var published, told atomic.Value
	published.Store(down)
	upstream := harness.StartUpstream(t, func(r *http.Request) { told.Store(strings.Join(r.Header.Values("Onceward-Caller"), ",")) })
	store, later := harness.SQLite(t), time.Now().Add(time.Hour)
	proxy := harness.StartProxy(t, upstream.URL, store, append(startKeyServer(t, &published), "--key-from", "json:key")...)
	order := func(body, token, want string) {
		t.Helper()
		wantAnswer(t, proxy.Send(http.MethodPost, "/orders", body, "Authorization", token, "Onceward-Caller", "mine"), want)
	}
	const kept, refused = `{"key":"kept"}`, `{"key":"refused"}`

	order(refused, first.bearer("ann", later), "caller-unverified")
	published.Store(first)
	order(kept, first.bearer("ann", later), "ran")
	ann := told.Load().(string)
	order(kept, first.bearer("ann", later.Add(time.Hour)), "replayed")
	order(kept, first.bearer("bob", later), "ran")
	bob := told.Load().(string)
	for _, token := range []string{"", first.bearer("ann", time.Now().Add(-time.Second)), first.bearer("ann", later) + "AAAA"} {
		order(kept, token, "caller-unknown")
		order(refused, token, "caller-unknown")
	}
	order(`{}`, "", "ran")
	if told.Load() != "" {
		t.Errorf("an unguarded request came from the caller %q", told.Load())
	}

	published.Store(down)
	proxy.Signal(syscall.SIGHUP)
	harness.Eventually(t, "the reload", func() bool { return strings.Contains(proxy.Log(), "reloaded") })
	order(kept, second.bearer("ann", later), "caller-unverified")
	order(kept, first.bearer("ann", later), "replayed")
	published.Store(second)
	order(kept, second.bearer("ann", later), "replayed")
	order(kept, first.bearer("ann", later), "caller-unknown")

	all := harness.Run(t, t.TempDir(), "keys", "list", "--store", store, "--json").Stdout
	anns := harness.Run(t, t.TempDir(), "keys", "get", "kept", "--store", store, "--json", "--scope", "jwt:sub=ann").Stdout
	if upstream.Total() != 3 || strings.Contains(all, "refused") || len(ann) != 32 || !strings.Contains(anns, ann) || strings.Contains(anns, bob) {
		t.Errorf("after %d runs, for the callers %q and %q, the store has %s\nand for the first %s", upstream.Total(), ann, bob, all, anns)
	}
}

func TestADeferredRequestOutlivesItsToken(t *testing.T) {
	t.Parallel()
	const first, second = tokenKey("first"), tokenKey("second")
	var published atomic.Value
	published.Store(first)
	upstream := &fickleUpstream{addr: testserver.FreeAddr(t), runs: make([]atomic.Int32, 2)}
	store, scope, later := harness.SQLite(t), startKeyServer(t, &published), time.Now().Add(time.Hour)
	start := func(flags ...string) *harness.Proxy {
		return harness.StartProxy(t, "http://"+upstream.addr, store, append(flags, "--defer", "/orders", "--lease", "2s")...)
	}
	order := func(proxy *harness.Proxy, key, token string) harness.Answer {
		return proxy.Send(http.MethodPost, "/orders", "tea", "Idempotency-Key", key, "Authorization", token)
	}
	proxy := start()
	wantAnswer(t, order(proxy, "0", first.bearer("ann", later)), "deferred")
	proxy.Kill()
	proxy = start(scope...)
	wantAnswer(t, order(proxy, "1", "Bearer forged"), "caller-unknown")
	wantAnswer(t, order(proxy, "1", first.bearer("ann", later)), "deferred")
	proxy.Kill()

	published.Store(second) // the token is now as bad as an expired one
	upstream.start(t)
	proxy = start(scope...)
	harness.Eventually(t, "the delivery", func() bool { return upstream.runs[1].Load() == 1 })
	harness.Eventually(t, "its response", func() bool { return order(proxy, "1", second.bearer("ann", later)).Replayed })
	// Its client's retry now has another key, and so it must not be sent as well.
	harness.Eventually(t, "the request from before the scope to fail", func() bool {
		return strings.Contains(harness.Run(t, t.TempDir(), "outbox", "list", "--store", store, "--json").Stdout, "settings")
	})
	if before, scoped := upstream.runs[0].Load(), upstream.runs[1].Load(); before != 0 || scoped != 1 {
		t.Errorf("the orders ran %d and %d times", before, scoped)
	}
}

func TestNewFlagsFindTheKeysOfTheOld(t *testing.T) {
	upstream := harness.StartUpstream(t, nil)
	for old, flags := range map[string]string{
		"--scope-header=user": "--scope header:User --key-from header:Idempotency-Key",
		"--scope-cookie=s":    "--scope cookie:s",
	} {
		store := harness.SQLite(t)
		order := func(proxy *harness.Proxy) harness.Answer {
			return proxy.Send(http.MethodPost, "/orders", "tea", "Idempotency-Key", "k", "User", "ann", "Cookie", "s=ann")
		}
		wantAnswer(t, order(harness.StartProxy(t, upstream.URL, store, old)), "ran")
		wantAnswer(t, order(harness.StartProxy(t, upstream.URL, store, strings.Fields(flags)...)), "replayed")
	}
}

func TestARequestWithAKeyElsewhereIsNotResent(t *testing.T) {
	upstream := harness.StartUpstream(t, func(r *http.Request) {
		if r.URL.Query().Get("key") == "dropped" {
			panic(http.ErrAbortHandler)
		}
	})
	proxy := harness.StartProxy(t, upstream.URL, "memory:", "--key-from", "query:key", "--upstream-idle", "1m")
	wantAnswer(t, proxy.Send(http.MethodPost, "/?key=warm", ""), "ran")
	for range 2 {
		wantAnswer(t, proxy.Send(http.MethodPost, "/?key=dropped", "", "Idempotency-Key", "a", "X-Idempotency-Key", "a"), "outcome-unknown")
	}
	if upstream.Total() != 2 {
		t.Errorf("two keys led to %d runs", upstream.Total())
	}
}

func TestCallerFlagsThatCannotWorkAreRefused(t *testing.T) {
	for flags, want := range map[string]string{
		"--scope cert":                                     "--client-ca",
		"--scope user":                                     "want header:NAME",
		"--scope header:a --scope-cookie b":                "cannot go with",
		"--scope jwt:sub --jwks keys.json":                 "--jwt-issuer",
		"--scope jwt:sub --jwt-issuer us --jwks keys.json": "keys.json",
		"--key-from body:id":                               "want header:NAME",
		"--key-from json:a+json:b":                         "commas",
		"--key-from json:a..b":                             "empty part",
	} {
		args := append([]string{"proxy", "--listen", "127.0.0.1:0", "--store", "memory:", "--upstream", "http://" + testserver.FreeAddr(t)}, strings.Fields(flags)...)
		if r := harness.Run(t, t.TempDir(), args...); r.Code != 2 || !strings.Contains(r.Stderr, want) {
			t.Errorf("%s: %+v", flags, r)
		}
	}
}
