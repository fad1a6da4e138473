//go:build unix

package deploy_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/onceward/onceward/test/harness"
)

// An identity is a self-signed certificate for loopback, and so its own authority.
type identity struct{ cert, key []byte }

func newIdentity(t *testing.T) identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "shop"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	return identity{pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})}
}

func save(t *testing.T, dir, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.WriteFile(path, data, 0o600))
	return path
}

// install writes the proxy's files, and returns the flags that name them.
func (id identity) install(t *testing.T, dir string) []string {
	t.Helper()
	return []string{"--tls-cert", save(t, dir, "cert.pem", id.cert), "--tls-key", save(t, dir, "key.pem", id.key)}
}

// client trusts id alone, resumes sessions, and presents own if there is one.
func (id identity) client(t *testing.T, http2 bool, own ...identity) *http.Client {
	t.Helper()
	config := &tls.Config{RootCAs: x509.NewCertPool(), ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	config.RootCAs.AppendCertsFromPEM(id.cert)
	for _, o := range own {
		pair, err := tls.X509KeyPair(o.cert, o.key)
		check(t, err)
		config.Certificates = append(config.Certificates, pair)
	}
	return &http.Client{Timeout: harness.Patience, Transport: &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: http2}}
}
