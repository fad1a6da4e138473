package proxy

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/onceward/onceward/oncehttp"
)

func TestRetryGetsTheFinalAnswerWithItsHeadersAndTrailers(t *testing.T) {
	r := start(t, Config{}, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("Location", "/orders/1")
		w.Header().Set("Trailer", "Checksum")
		w.WriteHeader(http.StatusCreated)
		say(w, "one ")
		flush(w)
		say(w, "two")
		w.Header().Set("Checksum", "42")
	})
	for _, replayed := range []string{"", "true"} {
		a := r.post("k")
		a.want(t, 201, "one two")
		if a.header.Get("Location") != "/orders/1" || a.trailer.Get("Checksum") != "42" ||
			a.header.Get("Idempotent-Replayed") != replayed {
			t.Errorf("replayed %q: header %v, trailer %v", replayed, a.header, a.trailer)
		}
	}
	r.wantRuns(1)
}

func TestBodyIsForwardedAsSentAndComparedByMeaning(t *testing.T) {
	r := start(t, Config{}, func(w http.ResponseWriter, req *http.Request) { _, _ = io.Copy(w, req.Body) })
	post := func(target, body string) answer {
		return r.do(http.MethodPost, target, body, "Idempotency-Key", "k", "Content-Type", "application/json")
	}
	const first = `{"b":2,  "a":1}`
	post("/a?to=ann", first).want(t, 200, first)
	post("/a?to=ann", `{"a":1,"b":2}`).want(t, 200, first)
	post("/a?to=bob", first).wantProblem(t, 422, "key-reused", false)
	post("/b?to=ann", first).wantProblem(t, 422, "key-reused", false)
	r.wantRuns(1)
}

func TestRetryThatDoesNotAcceptGzipCanReadItsAnswer(t *testing.T) {
	r := start(t, Config{}, func(w http.ResponseWriter, req *http.Request) {
		if !strings.Contains(req.Header.Get("Accept-Encoding"), "gzip") {
			say(w, "hello")
			return
		}
		w.Header().Set("Content-Encoding", "gzip")
		z := gzip.NewWriter(w)
		_, _ = io.WriteString(z, "hello")
		_ = z.Close()
	})
	check(t, r.post("k", "Accept-Encoding", "gzip").err)
	r.post("k").want(t, 200, "hello")
	r.wantRuns(1)
}

func TestNoContentTypeIsInvented(t *testing.T) {
	r := start(t, Config{}, func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = nil
		say(w, "<html>")
	})
	for _, a := range []answer{r.do(http.MethodGet, "/", ""), r.post("k"), r.post("k")} {
		a.want(t, 200, "<html>")
		if got := a.header["Content-Type"]; got != nil {
			t.Errorf("Content-Type is %q", got)
		}
	}
}

func echoTarget(w http.ResponseWriter, req *http.Request) { say(w, req.RequestURI) }

func TestPathAndQueryArriveByteForByte(t *testing.T) {
	for base, prefix := range map[string]string{"": "", "/": "", "/v1": "/v1", "/a%2Fb/": "/a%2Fb"} {
		upstream, err := url.Parse(base)
		check(t, err)
		r := start(t, Config{Upstream: upstream}, echoTarget)
		for _, target := range []string{
			"/", "/a/", "//a//b", "/a/../b/./", "/a%2Fb%2f%41", "/a|b{c}^\"", "/a%2F|", "/é", "/a;v=1", "/a#b",
			"/a?", "/a?x=1;y=2", "/a?b=%zz&a=1&&", "/a?q=é+%20|", "//a?x=%",
		} {
			r.raw("GET "+target).want(t, 200, prefix+target)
		}
		r.raw("GET http://shop.test/a%2fb?x;y").want(t, 200, prefix+"/a%2fb?x;y")
		r.raw("GET http://shop.test").want(t, 200, prefix+"/")
	}
}

func TestOddPathAfterTwoSlashesIsNotTakenForAHost(t *testing.T) {
	r := start(t, Config{PreserveHost: true}, echoTarget)
	r.raw("GET //a|b?c").want(t, 200, "http://shop.test//a|b?c")
}

func TestTargetThatIsNotAPathIsRefused(t *testing.T) {
	r := start(t, Config{}, echoTarget)
	for _, line := range []string{"CONNECT " + r.upstream.Listener.Addr().String(), "GET *", "GET a:b"} {
		r.raw(line).wantProblem(t, 400, "target-invalid", false)
	}
	r.wantRuns(0)
}

func FuzzTargetIsKept(f *testing.F) {
	for _, seed := range []string{"/", "//a|b", "/a%2f?x;%", "/é?"} {
		f.Add(seed)
	}
	cfg := Config{Upstream: &url.URL{Scheme: "http", Host: "api.test"}}
	f.Fuzz(func(t *testing.T, target string) {
		u, err := url.ParseRequestURI(target)
		if err != nil || target[0] != '/' {
			return
		}
		got := cfg.target(&http.Request{URL: u}, "api.test").RequestURI()
		if strings.TrimPrefix(got, "http://api.test") != target {
			t.Errorf("%q is sent as %q", target, got)
		}
	})
}

func TestHostIsTheUpstreamsUnlessPreserved(t *testing.T) {
	echo := func(w http.ResponseWriter, req *http.Request) { say(w, req.Host) }
	r := start(t, Config{}, echo)
	r.raw("GET /").want(t, 200, r.upstream.Listener.Addr().String())
	start(t, Config{PreserveHost: true}, echo).raw("GET /").want(t, 200, "shop.test")
}

func TestForwardedHeadersAreTrustedOnlyOnRequest(t *testing.T) {
	claims := []string{
		"X-Forwarded-For", "192.0.2.1", "X-Forwarded-Host", "shop.test", "X-Forwarded-Proto", "https",
		"X-Forwarded-Port", "443", "X-Real-Ip", "192.0.2.1", "Forwarded", "proto=https",
	}
	echo := func(w http.ResponseWriter, req *http.Request) {
		for i := 0; i < len(claims); i += 2 {
			say(w, fmt.Sprint(req.Header[claims[i]]))
		}
	}
	r := start(t, Config{}, echo)
	r.post("k", claims...).want(t, 200, "[127.0.0.1]["+r.addr+"][http][][][]")
	r = start(t, Config{TrustForwarded: true}, echo)
	r.post("k", claims...).want(t, 200, "[192.0.2.1, 127.0.0.1][shop.test][https][443][192.0.2.1][proto=https]")
	r.post("none").want(t, 200, "[127.0.0.1]["+r.addr+"][http][][][]")
}

func TestUpgradeIsDroppedWhereItWouldEscapeTheGuard(t *testing.T) {
	r := start(t, Config{}, func(w http.ResponseWriter, req *http.Request) { say(w, req.Header.Get("Upgrade")) })
	for offered, want := range map[string]string{"websocket": "websocket", "h2c": "", "TLS/1.2": "", "other, H2C": ""} {
		r.do(http.MethodGet, "/", "", "Connection", "Upgrade", "Upgrade", offered).want(t, 200, want)
	}
	r.post("k", "Connection", "Upgrade", "Upgrade", "websocket").want(t, 200, "")
}

func TestUnguardedTrafficStreamsFreeOfTheLimits(t *testing.T) {
	limits := []oncehttp.Option{oncehttp.Timeout(1), oncehttp.BodyTimeout(1), oncehttp.MaxBody(1), oncehttp.MaxResponse(1)}
	seen := make(chan struct{})
	r := start(t, Config{Options: limits}, func(w http.ResponseWriter, req *http.Request) {
		n, _ := io.Copy(io.Discard, req.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		say(w, "first")
		flush(w)
		receive(t, seen)
		say(w, fmt.Sprint(n))
	})
	res, err := r.open(t.Context(), http.MethodPost, "/", strings.Repeat("x", 1<<20))
	check(t, err)
	_, err = io.ReadFull(res.Body, make([]byte, len("first")))
	close(seen)
	read(res, err).want(t, 200, "1048576")
}
