package redis_test

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/redisstore"
)

func TestTLSAndPassword(t *testing.T) {
	donor := httptest.NewTLSServer(nil) // its certificate is for 127.0.0.1
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	must(t, err)
	server := testserver.Start(t, testserver.Spec{
		Program: "redis-server", Package: "redis-server", Ready: "Ready to accept connections",
		Args: func(s *testserver.Server) []string {
			return []string{
				"--bind", "127.0.0.1", "--port", "0", "--tls-port", s.Port, "--dir", s.Dir, "--save", "",
				"--tls-auth-clients", "no", "--requirepass", "right-secret",
				"--tls-cert-file", s.WriteFile("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}))),
				"--tls-key-file", s.WriteFile("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))),
			}
		},
	})
	trusted := "@" + server.Addr + "?tls_ca=" + url.QueryEscape(filepath.Join(server.Dir, "cert.pem"))
	want(t, do(t, open(t, "rediss://:right-secret"+trusted)), "k", 1, 1)

	for bad, cause := range map[string]string{
		"rediss://:wrong-secret" + trusted:       "WRONGPASS",
		"rediss://:right-secret@" + server.Addr:  "certificate",
		"rediss://:right-secret#@" + server.Addr: "percent-encode",
	} {
		if _, err := redisstore.Open(t.Context(), bad); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q and no password", err, cause)
		}
	}
}
