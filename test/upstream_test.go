package test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/onceward/onceward/test/harness"
)

// savePEM writes a file as Notepad does, with a byte order mark and CRLF.
func savePEM(t *testing.T, path, kind string, der []byte) {
	t.Helper()
	text := string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	if err := os.WriteFile(path, []byte("\uFEFF"+strings.ReplaceAll(text, "\n", "\r\n")), 0o600); err != nil {
		t.Fatal(err)
	}
}

// saveClientCertificate writes a new self-signed certificate for name, and its key.
func saveClientCertificate(t *testing.T, certFile, keyFile, name string) {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	savePEM(t, certFile, "CERTIFICATE", cert)
	savePEM(t, keyFile, "PRIVATE KEY", key)
}

func TestAnUpstreamWithAPrivateCAThatWantsOurCertificate(t *testing.T) {
	upstream := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, r.TLS.PeerCertificates[0].DNSNames[0])
	}))
	upstream.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	upstream.Config.ErrorLog = log.New(io.Discard, "", 0)
	upstream.StartTLS()
	defer upstream.Close()
	dir := t.TempDir()
	ca, cert, key := filepath.Join(dir, "ca.pem"), filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	savePEM(t, ca, "CERTIFICATE", upstream.Certificate().Raw)
	saveClientCertificate(t, cert, key, "first")

	for cause, flags := range map[string][]string{
		"unknown authority":    {"--handshake", "--upstream-cert", cert, "--upstream-key", key},
		"certificate required": {"--handshake", "--upstream-ca", ca},
	} {
		proxy := harness.StartProxy(t, upstream.URL, "memory:", flags...)
		if got := proxy.Order("k"); got.Problem != "upstream-unreachable" {
			t.Errorf("with %q, got %+v", flags, got)
		}
		harness.Eventually(t, "the log to say "+cause, func() bool { return strings.Contains(proxy.Log(), cause) })
	}

	proxy := harness.StartProxy(t, upstream.URL, "memory:", "--handshake", "--upstream-ca", ca, "--upstream-cert", cert, "--upstream-key", key)
	if got := proxy.Order("k"); got.Body != "first" {
		t.Fatalf("got %+v", got)
	}
	saveClientCertificate(t, cert, key, "renewed")
	proxy.Signal(syscall.SIGHUP)
	harness.Eventually(t, "the renewed certificate", func() bool { return proxy.Order(rand.Text()).Body == "renewed" })
}

func TestAnUpstreamOnAUnixSocketGetsWhatWasDeferred(t *testing.T) {
	dir, err := os.MkdirTemp("", "socket") //nolint:usetesting // the path of t.TempDir is too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	socket := filepath.Join(dir, "api.sock")
	proxy := harness.StartProxy(t, "unix:"+socket, harness.SQLite(t), "--handshake", "--defer", "/orders")
	if got := proxy.Order("k"); got.Status != http.StatusAccepted {
		t.Fatalf("with no socket yet, got %+v", got)
	}

	ln, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	var runs atomic.Int32
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		runs.Add(1)
		_, _ = io.WriteString(w, r.Host+r.RequestURI+" "+string(body))
	})}
	go func() { _ = server.Serve(ln) }()
	defer server.Close()
	harness.Eventually(t, "the delivery", func() bool { return runs.Load() > 0 })
	harness.Eventually(t, "the replay", func() bool { return proxy.Order("k").Body == `localhost/orders {"item":"tea"}` })
	if got := runs.Load(); got != 1 {
		t.Errorf("it ran %d times", got)
	}
}

func TestADoubtStatusIsNotStored(t *testing.T) {
	balancer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGatewayTimeout) }))
	defer balancer.Close()
	proxy := harness.StartProxy(t, balancer.URL, "memory:", "--doubt-status", "502,504")
	if first, retry := proxy.Order("k"), proxy.Order("k"); first.Status != http.StatusGatewayTimeout || retry.Problem != "outcome-unknown" {
		t.Errorf("got %+v, and then %+v", first, retry)
	}
}

func TestMistakesAboutTheUpstream(t *testing.T) {
	dir := t.TempDir()
	saveClientCertificate(t, filepath.Join(dir, "a.crt"), filepath.Join(dir, "a.key"), "a")
	saveClientCertificate(t, filepath.Join(dir, "b.crt"), filepath.Join(dir, "b.key"), "b")
	for flags, want := range map[string]string{
		"--doubt-status 200":                         "from 400 to 599",
		"--doubt-status 5xx":                         "from 400 to 599",
		"--doubt-status 503":                         "also in --release",
		"--doubt-status 502 --release 502":           "also in --release",
		"--upstream unix:":                           "unix:/run/api.sock",
		"--upstream unix://run/api.sock":             "unix:/run/api.sock",
		"--upstream-ca missing":                      "--upstream-ca: ",
		"--upstream-ca a.key":                        "no certificate",
		"--upstream-cert a.crt":                      "needs --upstream-key",
		"--upstream-key a.key":                       "needs --upstream-cert",
		"--upstream-cert a.crt --upstream-key b.key": "does not match",
	} {
		got := harness.Run(t, dir, strings.Fields("proxy --listen 127.0.0.1:0 --store memory: --upstream https://127.0.0.1:1 "+flags)...)
		if got.Code != 2 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: exit code %d and %q, want 2 and %q", flags, got.Code, got.Stderr, want)
		}
	}
}
