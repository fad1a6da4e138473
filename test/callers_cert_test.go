package test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/test/harness"
)

// newHolder returns a new key and its certificate, which with no authority is one itself.
func newHolder(t *testing.T, name string, authority *tls.Certificate) *tls.Certificate {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: authority == nil, BasicConstraintsValid: true,
	}
	if authority == nil {
		authority = &tls.Certificate{Leaf: template, PrivateKey: private}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, authority.Leaf, public, authority.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	leaf, _ := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private, Leaf: leaf}
}

func TestACertificateNamesTheCallerAcrossARenewalAndADeferral(t *testing.T) {
	t.Parallel()
	authority, file, roots := newHolder(t, "authority", nil), filepath.Join(t.TempDir(), "authority.pem"), x509.NewCertPool()
	roots.AddCert(authority.Leaf)
	key, _ := x509.MarshalPKCS8PrivateKey(authority.PrivateKey)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Leaf.Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err := os.WriteFile(file, text, 0o600); err != nil {
		t.Fatal(err)
	}
	upstream, store := &fickleUpstream{addr: testserver.FreeAddr(t), runs: make([]atomic.Int32, 1)}, harness.SQLite(t)
	proxy := harness.StartProxy(t, "http://"+upstream.addr, store,
		"--tls-cert", file, "--tls-key", file, "--client-ca", file, "--scope", "cert", "--defer", "/orders")
	orderWithNewCertificate := func(name string) harness.Answer {
		config := &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{*newHolder(t, name, authority)}}
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, proxy.URL+"/orders", strings.NewReader("tea"))
		req.Header.Set("Idempotency-Key", "0")
		res, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		defer res.Body.Close()
		return harness.Answer{Status: res.StatusCode, Replayed: res.Header.Get("Idempotent-Replayed") == "true"}
	}

	wantAnswer(t, orderWithNewCertificate("ann"), "deferred")
	upstream.start(t)
	harness.Eventually(t, "the first caller's response", func() bool { return orderWithNewCertificate("ann").Replayed })
	if runs := upstream.runs[0].Load(); runs != 1 {
		t.Errorf("the first caller's order ran %d times", runs)
	}
	harness.Eventually(t, "the second caller's response", func() bool { return orderWithNewCertificate("bob").Replayed })
	if runs := upstream.runs[0].Load(); runs != 2 {
		t.Errorf("two callers' orders ran %d times", runs)
	}
	if r := harness.Run(t, t.TempDir(), "keys", "get", "0", "--store", store, "--scope", "cert=CN=ann"); r.Code != 0 {
		t.Errorf("%+v", r)
	}
}
