package bench

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/onceward/onceward/bench/internal/versus"
)

const connections = 64

// through takes extra header lines, each with its CRLF.
func through(b *testing.B, addr, extra string) versus.Side {
	idle := make(chan *caller, connections)
	for range connections {
		idle <- dial(b, addr)
	}
	return func(_ context.Context, n uint64) error {
		c := <-idle
		defer func() { idle <- c }()
		return c.order(uuidOf(n), extra)
	}
}

func fileWith(b *testing.B, text string) string {
	file := filepath.Join(b.TempDir(), "file")
	check(b, os.WriteFile(file, []byte(text), 0o600))
	return file
}

// BenchmarkProxy sends new keys through the real program, and through a ReverseProxy that guards nothing.
func BenchmarkProxy(b *testing.B) {
	routes := "routes:\n  - path: /orders\n"
	for i := range 99 {
		routes += fmt.Sprintf("  - {path: /service%d, ttl: %[1]dh}\n", i)
	}
	for _, store := range []string{"memory", "sqlite"} {
		for suffix, config := range map[string]string{"": "{}", "-routes": routes} {
			b.Run(store+suffix, func(b *testing.B) {
				url, upstream := store+":", startUpstream(b)
				if store == "sqlite" {
					url += filepath.Join(b.TempDir(), "keys.db")
				}
				ours := startProxy(b, upstream, "--store="+url, "--config="+fileWith(b, config))[0]
				versus.Run(b, connections, through(b, ours, ""), through(b, startStockProxy(b, upstream), ""))
			})
		}
	}
}

// BenchmarkProxyOption compares the proxy with an option to the same proxy without it.
func BenchmarkProxyOption(b *testing.B) {
	jwks, token := signToken(b)
	for name, c := range map[string]struct {
		flags  []string
		header string
	}{
		"handshake": {flags: []string{"--handshake"}},
		"jwt":       {[]string{"--scope=jwt:sub", "--jwt-issuer=bench", "--jwks=" + fileWith(b, jwks)}, "Authorization: Bearer " + token + "\r\n"},
	} {
		b.Run(name, func(b *testing.B) {
			upstream := startUpstream(b)
			with, without := startProxy(b, upstream, append(c.flags, "--store=memory:")...)[0], startProxy(b, upstream, "--store=memory:")[0]
			versus.Run(b, connections, through(b, with, c.header), through(b, without, c.header))
		})
	}
}

func signToken(b *testing.B) (jwks, token string) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	check(b, err)
	text := base64.RawURLEncoding.EncodeToString
	token = text([]byte(`{"alg":"RS256","kid":"1"}`)) + "." + text(fmt.Appendf(nil, `{"iss":"bench","sub":"7","exp":%d}`, time.Now().Add(time.Hour).Unix()))
	sum := sha256.Sum256([]byte(token))
	signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, sum[:])
	check(b, err)
	return fmt.Sprintf(`{"keys":[{"kty":"RSA","kid":"1","e":"AQAB","n":%q}]}`, text(key.N.Bytes())), token + "." + text(signature)
}
