// Package caller reads a client's key, and binds it to whoever sent it, in the same
// way for HTTP and for RPC.
package caller

// A binding is the part of a stored fingerprint that follows the request's digest.
//
//	with a scope    the headers that the user named (16 bytes), or nothing if there are none
//	format 1        credentials (16)
//	format 2        credentials (16), the byte 2
//
// Format 1 knows only Authorization, X-Api-Key and Cookie. Format 2 adds the headers
// that name a caller, and the client's certificate.

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/textproto"
	"slices"
	"strings"

	"github.com/onceward/onceward/internal/wire"
)

const (
	// LatestFormat is the newest format of a binding.
	LatestFormat = 2
	// MaxBinding is the size of the largest binding.
	MaxBinding = digestSize + 1
	// Separator cannot be part of a client's key.
	Separator = "\x1f"

	digestSize = 16
)

// wellKnown are those by which APIs and gateways commonly name a caller or a
// tenant. The list is part of format 2: a name that was added would turn the
// retries of stored keys into caller-changed.
var wellKnown = []string{
	"Access-Token", "Api-Key", "Api-Token", "Apikey", "Auth-Token", "Job-Token", "Ocp-Apim-Subscription-Key", "Private-Token",
	"X-Access-Token", "X-Amz-Security-Token", "X-Api-Token", "X-Apikey", "X-Auth-Key", "X-Auth-Token", "X-Authorization",
	"X-Functions-Key", "X-Goog-Api-Key", "X-Session-Token", "X-Shopify-Access-Token", "X-Token", "X-Vault-Token",

	"Openai-Organization", "Paypal-Auth-Assertion", "Stripe-Account", "Stripe-Context", "X-Account-Id", "X-Client-Id",
	"X-Org-Id", "X-Organization-Id", "X-Scope-Orgid", "X-Tenant", "X-Tenant-Id", "X-User", "X-User-Id",

	"Client-Cert", "Remote-User", "Ssl-Client-Cert", "X-Amzn-Oidc-Identity", "X-Auth-Request-User", "X-Client-Cert",
	"X-Consumer-Id", "X-Forwarded-Client-Cert", "X-Forwarded-User", "X-Goog-Authenticated-User-Id", "X-Ssl-Client-Cert",
}

// Of returns the digest of a scope, or "" for none.
func Of(scope string) string {
	if scope == "" {
		return ""
	}
	digest := sha256.Sum256([]byte(scope))
	return hex.EncodeToString(digest[:digestSize])
}

// StoredKey returns the key that a client's key is stored under, given what [Of] returned.
func StoredKey(clientKey, scopeDigest string) string {
	if scopeDigest == "" {
		return clientKey
	}
	return clientKey + Separator + scopeDigest
}

// A Caller is what a request shows of its sender.
type Caller struct {
	// Key is the client's. It salts the digests, so that the store does not show
	// which records belong to one caller.
	Key    string
	Scoped bool
	// Header has names in canonical form.
	Header      map[string][]string
	Certificate []byte
}

// Rules say which headers bind a key.
type Rules struct {
	named  []string        // by the user, sorted
	naming map[string]bool // those, and the well-known ones
}

// NewRules takes the headers that count beside the well-known ones, and under a scope too.
func NewRules(named []string) (Rules, error) {
	r := Rules{named: slices.Sorted(slices.Values(named)), naming: map[string]bool{}}
	for _, name := range slices.Concat(wellKnown, named) {
		if !IsToken(name) {
			return Rules{}, fmt.Errorf("the credential header %q is not a header name", name)
		}
		r.naming[textproto.CanonicalMIMEHeaderKey(name)] = true
	}
	return r, nil
}

// Append appends the binding of c.
func (r Rules) Append(digests []byte, c Caller, format int) []byte {
	if c.Scoped {
		return r.appendNamed(digests, c)
	}
	h := c.Header
	fields := [...][]string{h["Authorization"], h["X-Api-Key"], nil}
	sent := func(values []string) bool { return len(values) > 0 && values[0] != "" }
	if !sent(fields[0]) && !sent(fields[1]) {
		fields[2] = h["Cookie"]
	}
	b := wire.AppendString(make([]byte, 0, 512), c.Key)
	for _, values := range fields {
		b = AppendValues(b, values)
	}
	if format == 1 {
		return appendDigest(digests, b)
	}
	return append(appendDigest(digests, r.appendNaming(b, c)), byte(format))
}

// Matches reports whether a stored binding is that of c, in any format.
func (r Rules) Matches(stored []byte, c Caller) bool {
	if c.Scoped && (len(stored) == 0 || len(r.named) == 0) {
		return true // if they differ, headers were named, or no longer are, since it was stored
	}
	for format := LatestFormat; format >= 1; format-- {
		if bytes.Equal(stored, r.Append(nil, c, format)) {
			return true
		}
	}
	return false
}

// appendNaming appends what format 2 adds.
func (r Rules) appendNaming(b []byte, c Caller) []byte {
	b = wire.AppendString(b, c.Certificate)
	var names []string
	for name := range c.Header {
		if r.naming[name] {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		b = AppendValues(wire.AppendString(b, name), c.Header[name])
	}
	return b
}

// appendNamed binds a key that has a scope, whose other credentials may change.
func (r Rules) appendNamed(digests []byte, c Caller) []byte {
	if len(r.named) == 0 {
		return digests
	}
	b := wire.AppendString(nil, c.Key)
	for _, name := range r.named {
		b = AppendValues(b, textproto.MIMEHeader(c.Header).Values(name))
	}
	return appendDigest(digests, b)
}

func appendDigest(digests, b []byte) []byte {
	sum := sha256.Sum256(b)
	return append(digests, sum[:digestSize]...)
}

// AppendValues appends a count, and then a header's values.
func AppendValues(b []byte, values []string) []byte {
	b = wire.AppendInt(b, len(values))
	for _, value := range values {
		b = wire.AppendString(b, value)
	}
	return b
}

// IsToken reports whether s can be a method or a header name (RFC 9110, 5.6.2).
func IsToken(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}
