package test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/coder/websocket"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/test/harness"
)

const (
	clientSpan = "00-11111111111111111111111111111111-1111111111111111-01"
	retrySpan  = "00-22222222222222222222222222222222-2222222222222222-01"
)

func tracedArgs(upstream, store string, flags ...string) []string {
	return append([]string{"proxy", "--listen", "127.0.0.1:0", "--upstream", upstream, "--store", store}, flags...)
}

// flush stops the proxy, which is the only way that spans leave it in less than 5 seconds.
func flush(t *testing.T, proxy *harness.Proxy) {
	t.Helper()
	proxy.Signal(syscall.SIGTERM)
	if code := proxy.Wait(); code != 0 {
		t.Fatalf("exit code %d:\n%s", code, proxy.Log())
	}
}

// A headerLog has the headers of the last request that an upstream got.
type headerLog struct{ atomic.Pointer[http.Header] }

func (l *headerLog) note(r *http.Request) { l.Store(new(r.Header.Clone())) }

func TestSpansNestFromTheClientToTheUpstream(t *testing.T) {
	for protocol, start := range map[string]func(*testing.T) *collector{"http/protobuf": startCollector, "grpc": startGRPCCollector} {
		t.Run(protocol, func(t *testing.T) {
			var seen headerLog
			c, upstream := start(t), harness.StartUpstream(t, seen.note)
			proxy := harness.StartCommand(t, c.env("OTEL_EXPORTER_OTLP_PROTOCOL="+protocol, "OTEL_EXPORTER_OTLP_HEADERS=x-token=a%20b",
				"OTEL_SERVICE_NAME=edge", "OTEL_RESOURCE_ATTRIBUTES=region=north"), tracedArgs(upstream.URL, "memory:")...)
			for _, parent := range []string{clientSpan, retrySpan} {
				proxy.Send(http.MethodPost, "/orders/%ff?card=private", "private", "Idempotency-Key", "private", "Traceparent", parent, "Tracestate", "shop=7")
			}
			flush(t, proxy)

			server := c.childOf(t, clientSpan)
			guard := c.childOf(t, server.id())
			client := c.childOf(t, guard.id())
			if server.GetKind() != tracepb.Span_SPAN_KIND_SERVER || server.GetName() != "POST /" ||
				server.attr("url.path") != "/orders/%ff" || server.attr("http.response.status_code") != "201" {
				t.Errorf("the server's span is %v", server)
			}
			if guard.attr("onceward.outcome") != "ran" || client.GetKind() != tracepb.Span_SPAN_KIND_CLIENT {
				t.Errorf("under it are %v and %v", guard, client)
			}
			if h := seen.Load(); h.Get("Traceparent") != client.id() || h.Get("Tracestate") != "shop=7" {
				t.Errorf("the upstream got %v, and its span is %s", h, client.id())
			}
			if replay := c.childOf(t, c.childOf(t, retrySpan).id()); replay.attr("onceward.outcome") != "replayed" || len(c.all()) != 5 {
				t.Errorf("the retry has %v, of %d spans", replay, len(c.all()))
			}
			for _, s := range c.all() {
				if strings.Contains(s.String(), "private") {
					t.Errorf("a span has the key, the query or the body: %v", s)
				}
			}
			if c.resource["service.name"] != "edge" || c.resource["region"] != "north" || c.token != "a b" {
				t.Errorf("the resource is %v, and the token %q", c.resource, c.token)
			}
		})
	}
}

func TestSpansCanBeSentAsJSON(t *testing.T) {
	var export atomic.Value
	address := testserver.FreeAddr(t)
	serveAt(t, address, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // one that is cut off is not valid
		export.Store(body)
	})
	proxy := harness.StartCommand(t, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + address, "OTEL_EXPORTER_OTLP_PROTOCOL=http/json"},
		tracedArgs(harness.StartUpstream(t, nil).URL, "memory:")...)
	proxy.Send(http.MethodGet, "/orders", "", "Traceparent", clientSpan)
	flush(t, proxy)
	if body, _ := export.Load().([]byte); !json.Valid(body) || !strings.Contains(string(body), strings.Split(clientSpan, "-")[1]) {
		t.Errorf("the collector got %q", body)
	}
}

func TestWithTracingOffTheClientsHeaderPassesUnchanged(t *testing.T) {
	var seen headerLog
	c, upstream := startCollector(t), harness.StartUpstream(t, seen.note)
	for _, env := range [][]string{nil, c.env("OTEL_TRACES_EXPORTER=none"), c.env("OTEL_SDK_DISABLED=TRUE", "OTEL_TRACES_SAMPLER=unread")} {
		proxy := harness.StartCommand(t, env, tracedArgs(upstream.URL, "memory:")...)
		answer := proxy.Send(http.MethodPost, "/orders", "tea", "Idempotency-Key", "1", "Traceparent", clientSpan)
		flush(t, proxy)
		if got := seen.Load().Get("Traceparent"); answer.Status != http.StatusCreated || got != clientSpan || len(c.all()) > 0 {
			t.Errorf("with %q: %+v, the upstream got %s, and the collector %v", env, answer, got, c.all())
		}
	}
}

func TestTheSamplerAndTheEndpointForTracesAreHeeded(t *testing.T) {
	var seen headerLog
	c, other, upstream := startCollector(t), startCollector(t), harness.StartUpstream(t, seen.note)
	proxy := harness.StartCommand(t, other.env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT="+c.url+"/spans",
		"OTEL_TRACES_SAMPLER=parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG=0"), tracedArgs(upstream.URL, "memory:")...)
	proxy.Send(http.MethodGet, "/sampled", "", "Traceparent", clientSpan)
	proxy.Send(http.MethodPost, "/orders", "tea", "Idempotency-Key", "1", "Traceparent", "nonsense", "Tracestate", "shop=7")
	flush(t, proxy)
	if h := seen.Load(); len(h.Get("Traceparent")) != len(clientSpan) || isSampled(h.Get("Traceparent")) || h.Get("Tracestate") != "" {
		t.Errorf("outside the sample, the upstream got %v", h)
	}
	c.childOf(t, c.childOf(t, clientSpan).id())
	if len(c.all()) != 2 || c.path != "/spans" || c.resource["service.name"] != "onceward" || len(other.all()) > 0 {
		t.Errorf("%s got %v from %v, and the other endpoint %v", c.path, c.all(), c.resource, other.all())
	}
}

func isSampled(traceparent string) bool {
	flags, _ := strconv.ParseUint(traceparent[len(traceparent)-2:], 16, 8)
	return flags&1 == 1
}

// sampled drops the other flags of a traceparent.
func sampled(traceparent string) string { return traceparent[:len(traceparent)-2] + "01" }

func TestAWrongOTELVariableFailsTheCheckAndStopsNoProxy(t *testing.T) {
	c, upstream := startCollector(t), harness.StartUpstream(t, nil)
	for _, wrong := range []string{
		"OTEL_SDK_DISABLED=yes",
		"OTEL_TRACES_EXPORTER=zipkin",
		"OTEL_EXPORTER_OTLP_PROTOCOL=thrift",
		"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=GRPC",
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=" + strings.TrimPrefix(c.url, "http://"),
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=" + strings.Replace(c.url, "//", "//me:private@", 1),
		"OTEL_EXPORTER_OTLP_HEADERS=Bearer private",
		"OTEL_EXPORTER_OTLP_COMPRESSION=zstd",
		"OTEL_EXPORTER_OTLP_TIMEOUT=10s",
		"OTEL_EXPORTER_OTLP_CERTIFICATE=missing.pem",
		"OTEL_RESOURCE_ATTRIBUTES=north",
		"OTEL_TRACES_SAMPLER=jaeger_remote",
		"OTEL_TRACES_SAMPLER_ARG=10%",
		"OTEL_PROPAGATORS=b3",
		"OTEL_BSP_MAX_QUEUE_SIZE=-1",
	} {
		name, _, _ := strings.Cut(wrong, "=")
		env := c.env("OTEL_TRACES_SAMPLER=traceidratio", wrong)
		got := harness.Today.RunWith(t, t.TempDir(), env, tracedArgs(upstream.URL, "memory:", "--check")...)
		if got.Code != 2 || !strings.Contains(got.Stderr, name) || strings.Contains(got.Stderr, "private") {
			t.Errorf("%s with --check: %+v", wrong, got)
		}

		before := len(c.all())
		proxy := harness.StartCommand(t, env, tracedArgs(upstream.URL, "memory:")...)
		answer := proxy.Order("1")
		flush(t, proxy)
		naming := slices.DeleteFunc(strings.Split(proxy.Log(), "\n"), func(line string) bool { return !strings.Contains(line, name) })
		if answer.Status != http.StatusCreated || len(naming) != 1 || strings.Contains(proxy.Log(), "private") {
			t.Errorf("%s: %+v, and the log:\n%s", wrong, answer, proxy.Log())
		}
		if exported := len(c.all()) > before; exported != (name == "OTEL_PROPAGATORS") {
			t.Errorf("%s: spans were exported: %t", wrong, exported)
		}
	}
}

func TestAClientCannotSetTheJournalsTraceHeaders(t *testing.T) {
	c, address := startCollector(t), testserver.FreeAddr(t)
	args := tracedArgs("http://"+address, harness.SQLite(t), "--defer", "/", "--journal", t.TempDir())
	headers := []string{"Traceparent", clientSpan, "Onceward-Traceparent", retrySpan, "Onceward-Tracestate", "forged=1"}
	proxy := harness.StartCommand(t, nil, args...)
	if answer := proxy.Send(http.MethodPost, "/orders", "tea", append(headers, "Idempotency-Key", "1")...); answer.Status != http.StatusAccepted {
		t.Fatalf("%+v", answer)
	}
	flush(t, proxy)

	var requests atomic.Int32
	serveAt(t, address, func(_ http.ResponseWriter, r *http.Request) {
		if r.Header["Onceward-Traceparent"] != nil || r.Header["Onceward-Tracestate"] != nil {
			t.Errorf("the upstream got %s with %v", r.Method, r.Header)
		}
		requests.Add(1)
	})
	proxy = harness.StartCommand(t, c.env(), args...)
	harness.Eventually(t, "the delivery", func() bool { return requests.Load() == 1 })
	proxy.Send(http.MethodGet, "/orders", "", headers...)
	flush(t, proxy)

	links := c.only(t, "attempts", func(s span) bool { return s.GetName() == "onceward journal" }).GetLinks()
	if len(links) != 1 || traceparent(links[0].GetTraceId(), links[0].GetSpanId()) != clientSpan || links[0].GetTraceState() != "" || requests.Load() != 2 {
		t.Errorf("the attempt links to %v, and the upstream got %d requests", links, requests.Load())
	}
}

func TestTracingChangesNoFingerprintAndNoSignedHeader(t *testing.T) {
	var seen headerLog
	c, upstream, store := startCollector(t), harness.StartUpstream(t, seen.note), harness.SQLite(t)
	args := tracedArgs(upstream.URL, store, "--credential-header", "Traceparent")
	plain, traced := harness.StartCommand(t, nil, args...), harness.StartCommand(t, c.env(), args...)
	plain.Send(http.MethodPost, "/orders", "tea", "Idempotency-Key", "1", "Traceparent", clientSpan)
	if again := traced.Send(http.MethodPost, "/orders", "tea", "Idempotency-Key", "1", "Traceparent", clientSpan); !again.Replayed {
		t.Errorf("with tracing on, the retry got %+v", again)
	}
	traced.Send(http.MethodPost, "/orders", "tea", "Traceparent", clientSpan, "Signature-Input", `sig=("@method" "traceparent")`)
	if got := seen.Load().Get("Traceparent"); got != clientSpan || upstream.Total() != 2 {
		t.Errorf("a signed traceparent arrived as %s", got)
	}
}

func TestADeliveryLinksToItsPosterAcrossARestart(t *testing.T) {
	secret := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(secret, []byte("a secret of the sender"), 0o600); err != nil {
		t.Fatal(err)
	}
	mac := hmac.New(sha256.New, []byte("a secret of the sender"))
	mac.Write([]byte("{}"))
	signature := "sha256=" + hex.EncodeToString(mac.Sum(nil))

	for kind, flags := range map[string][]string{
		"deferred": {"--defer", "/", "--credential-header", "Traceparent"},
		"inbox":    {"--inbox", "--sender", "github", "--secret-file", secret},
	} {
		for _, queue := range []string{"outbox", "journal"} {
			t.Run(kind+" in "+queue, func(t *testing.T) {
				c, address := startCollector(t), testserver.FreeAddr(t)
				args := tracedArgs("http://"+address, harness.SQLite(t), flags...)
				if queue == "journal" {
					args = append(args, "--journal", t.TempDir())
				}
				proxy := harness.StartCommand(t, c.env(), args...)
				answer := proxy.Send(http.MethodPost, "/orders", "{}", "Traceparent", clientSpan,
					"Idempotency-Key", "private", "X-GitHub-Delivery", "private", "X-Hub-Signature-256", signature)
				if answer.Status/100 != 2 {
					t.Fatalf("%+v", answer)
				}
				flush(t, proxy)
				poster := c.childOf(t, clientSpan)

				var seen headerLog
				serveAt(t, address, func(_ http.ResponseWriter, r *http.Request) { seen.note(r) })
				proxy = harness.StartCommand(t, c.env(), args...)
				harness.Eventually(t, "the delivery", func() bool { return seen.Load() != nil })
				flush(t, proxy)

				h := *seen.Load()
				attempt := c.named(t, c.named(t, c.named(t, sampled(h.Get("Traceparent"))).parent()).parent())
				links := attempt.GetLinks()
				if len(attempt.GetParentSpanId()) > 0 || attempt.attr("onceward.outcome") != "done" || !strings.HasPrefix(attempt.GetName(), "onceward "+queue) ||
					len(links) != 1 || traceparent(links[0].GetTraceId(), links[0].GetSpanId()) != poster.id() {
					t.Errorf("the attempt is %v, and its poster %s", attempt, poster.id())
				}
				if h.Get("X-Hub-Signature-256") != signature || h["Onceward-Traceparent"] != nil || h["Onceward-Tracestate"] != nil {
					t.Errorf("the upstream got %v", h)
				}
				if slices.ContainsFunc(c.all(), func(s span) bool { return strings.Contains(s.String(), "private") }) {
					t.Errorf("a span has the key: %v", c.all())
				}
			})
		}
	}
}

func serveAt(t *testing.T, address string, h http.HandlerFunc) {
	ln, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	server := &httptest.Server{Listener: ln, Config: &http.Server{Handler: h}}
	server.Start()
	t.Cleanup(server.Close)
}

func TestTracedUpgradesWorkAndFailuresAreMarked(t *testing.T) {
	c, address := startCollector(t), testserver.FreeAddr(t)
	proxy := harness.StartCommand(t, c.env("OTEL_BSP_SCHEDULE_DELAY=1"), tracedArgs("http://"+address, "memory:")...)
	proxy.Send(http.MethodGet, "/early", "", "Traceparent", clientSpan)
	serveAt(t, address, func(w http.ResponseWriter, r *http.Request) {
		if conn, err := websocket.Accept(w, r, nil); err == nil {
			defer func() { _ = conn.CloseNow() }()
			kind, message, _ := conn.Read(r.Context())
			_ = conn.Write(r.Context(), kind, message)
		}
	})
	conn, _, err := websocket.Dial(t.Context(), proxy.URL, &websocket.DialOptions{HTTPHeader: http.Header{"Traceparent": {retrySpan}}})
	if err != nil {
		t.Fatal(err)
	}
	_ = conn.Write(t.Context(), websocket.MessageText, []byte("tea")) // the read says whether it arrived
	if _, echo, err := conn.Read(t.Context()); string(echo) != "tea" {
		t.Errorf("the echo is %q: %v", echo, err)
	}
	_ = conn.CloseNow()
	harness.Eventually(t, "the spans", func() bool { return len(c.all()) == 4 })

	early := c.childOf(t, clientSpan)
	if !early.failed() || early.attr("onceward.problem") != "upstream-unreachable" || !c.childOf(t, early.id()).failed() {
		t.Errorf("with the upstream down: %v", c.all())
	}
	if upgrade := c.childOf(t, retrySpan); upgrade.failed() || upgrade.attr("http.response.status_code") != "101" {
		t.Errorf("the upgrade's span is %v", upgrade)
	}
}

func TestACollectorThatHangsHoldsUpNoRequestAndNoStop(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for the flush to give up")
	}
	t.Parallel()
	address, upstream := testserver.FreeAddr(t), harness.StartUpstream(t, nil)
	var exports atomic.Int32
	serveAt(t, address, func(_ http.ResponseWriter, r *http.Request) {
		exports.Add(1)
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	// No export ends by itself, and the queue is soon full.
	proxy := harness.StartCommand(t, []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + address, "OTEL_BSP_MAX_QUEUE_SIZE=2", "OTEL_BSP_EXPORT_TIMEOUT=0", "OTEL_EXPORTER_OTLP_TIMEOUT=3600000",
	}, tracedArgs(upstream.URL, "memory:")...)
	for i := range 20 {
		if answer := proxy.Order(strconv.Itoa(i)); answer.Status != http.StatusCreated {
			t.Fatalf("%+v", answer)
		}
		harness.Eventually(t, "an export to hang", func() bool { return exports.Load() == 1 })
	}
	flush(t, proxy)
	if !strings.Contains(proxy.Log(), "the last spans were not exported") {
		t.Error(proxy.Log())
	}
}

func TestACollectorThatIsDownOrRefusesIsLoggedOnce(t *testing.T) {
	address, upstream := testserver.FreeAddr(t), harness.StartUpstream(t, nil)
	proxy := harness.StartCommand(t, []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + address, "OTEL_BSP_SCHEDULE_DELAY=1", "OTEL_BSP_EXPORT_TIMEOUT=100",
	}, tracedArgs(upstream.URL, "memory:")...)
	const line = "spans could not be exported"
	ordering := func(done func() bool) func() bool {
		return func() bool {
			if answer := proxy.Order("1"); answer.Status != http.StatusCreated {
				t.Fatalf("%+v", answer)
			}
			return done()
		}
	}
	harness.Eventually(t, "a warning", ordering(func() bool { return strings.Contains(proxy.Log(), line) }))
	var exports atomic.Int32
	serveAt(t, address, func(w http.ResponseWriter, _ *http.Request) {
		exports.Add(1)
		w.WriteHeader(http.StatusUnauthorized)
	})
	harness.Eventually(t, "more exports", ordering(func() bool { return exports.Load() > 5 }))
	flush(t, proxy)
	if n := strings.Count(proxy.Log(), line); n != 1 {
		t.Errorf("%d warnings", n)
	}
}
