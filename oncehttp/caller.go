package oncehttp

import (
	"bytes"
	"crypto/sha256"
	"net/http"

	"github.com/onceward/onceward/internal/problem"
	"github.com/onceward/onceward/internal/wire"
	"github.com/onceward/onceward/oncehttp/internal/fingerprint"
)

// A stored fingerprint is the digest of the request and then, for a caller with
// no scope, a digest of its credentials. The halves tell a reused key from a
// changed caller.
const (
	requestDigestSize    = sha256.Size
	credentialDigestSize = 16
)

// identify returns the key to store a request under, and its fingerprint.
func (c *config) identify(r *http.Request, clientKey string, body []byte) (key string, digests []byte) {
	request := fingerprint.Request(r, body)
	digests = append(make([]byte, 0, requestDigestSize+credentialDigestSize), request[:]...)
	if c.scope != nil {
		if scope := c.scope(r); scope != "" {
			return JoinKey(clientKey, scope), digests
		}
	}
	credentials := credentialDigest(r.Header, clientKey)
	return clientKey, append(digests, credentials[:credentialDigestSize]...)
}

// credentialDigest is salted with the key, so that the store does not show which
// records belong to one caller.
func credentialDigest(h http.Header, clientKey string) [sha256.Size]byte {
	fields := [...][]string{h["Authorization"], h["X-Api-Key"], nil}
	sent := func(values []string) bool { return len(values) > 0 && values[0] != "" }
	if !sent(fields[0]) && !sent(fields[1]) {
		fields[2] = h["Cookie"]
	}
	b := wire.AppendString(make([]byte, 0, 512), clientKey)
	for _, values := range fields {
		b = wire.AppendInt(b, len(values))
		for _, value := range values {
			b = wire.AppendString(b, value)
		}
	}
	return sha256.Sum256(b)
}

// mismatch tells in which half two fingerprints differ.
func mismatch(a, b []byte) problem.Problem {
	if len(a) >= requestDigestSize && bytes.HasPrefix(b, a[:requestDigestSize]) {
		return problem.CallerChanged
	}
	return problem.KeyReused
}
