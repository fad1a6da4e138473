package redisstore_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/redisstore"
)

func TestTLSAndALimitedUser(t *testing.T) {
	t.Parallel()
	const password = "s3cret/@#"
	var cert, key string
	server := testserver.Start(t, testserver.Spec{
		Program: "redis-server", Package: "redis-server", Ready: "Ready to accept connections",
		Setup: func(s *testserver.Server) { cert, key = selfSigned(t, s) },
		Args: func(s *testserver.Server) []string {
			// The rules are those in docs/redis.md.
			return strings.Fields(`--bind 127.0.0.1 --port 0 --tls-port ` + s.Port + ` --dir ` + s.Dir +
				` --tls-cert-file ` + cert + ` --tls-key-file ` + key + ` --tls-ca-cert-file ` + cert +
				` --user default off --user app on >` + password +
				` ~onceward:* +@connection +eval +evalsha +time +get +getrange +set +append +del +scan +info +wait +cluster|slots`)
		},
	})
	address := func(password string) string {
		return "rediss://" + url.UserPassword("app", password).String() + "@" + server.Addr +
			"?tls_cert=" + url.QueryEscape(cert) + "&tls_key=" + url.QueryEscape(key)
	}
	trust := "&tls_ca=" + url.QueryEscape(cert)

	store := open(t, address(password)+trust)
	rec := claim(t, store, "k")
	for range 2 {
		_, err := store.Swap(t.Context(), 1, rec)
		must(t, err)
	}
	if got := list(t, store, onceward.Query{}); len(got) != 1 {
		t.Errorf("listed %v", got)
	}
	if deleted, err := store.Delete(t.Context(), rec.Name, rec.Key, rec.Version); !deleted {
		t.Errorf("not deleted: %v", err)
	}

	for want, url := range map[string]string{"WRONGPASS": address("s3cret-not") + trust, "certificate": address(password)} {
		_, err := redisstore.Open(t.Context(), url)
		wantError(t, err, want)
		if strings.Contains(err.Error(), "s3cret") {
			t.Errorf("the error holds the password: %v", err)
		}
	}
}

// selfSigned writes one certificate that serves as CA, server and client.
func selfSigned(t *testing.T, s *testserver.Server) (certFile, keyFile string) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return s.WriteFile("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}))),
		s.WriteFile("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}
