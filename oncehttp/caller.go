package oncehttp

// A stored fingerprint ties a key to its request and, where there is no scope, to
// its caller. The parts tell a reused key from a changed caller.
//
//	with a scope    request (32 bytes), and the headers of CredentialHeaders (16) if it names any
//	format 1        request (32 bytes), credentials (16)
//	format 2        request (32 bytes), credentials (16), the byte 2
//
// Format 1 knows only Authorization, X-Api-Key and Cookie, and takes the host as
// it was spelt. Format 2 adds the headers that name a caller and the client's
// certificate, and drops a default port. A request matches a record of either.

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/onceward/onceward/internal/problem"
	"github.com/onceward/onceward/internal/wire"
	"github.com/onceward/onceward/oncehttp/internal/fingerprint"
)

const (
	requestDigestSize    = sha256.Size
	credentialDigestSize = 16
	latestFingerprint    = 2

	// anyHost stands for the host under IgnoreHost. No request can name it.
	anyHost = "any host"
)

// callerHeaders are those by which APIs and gateways commonly name a caller or a
// tenant. The list is part of format 2: a name that was added would turn the
// retries of stored keys into caller-changed.
var callerHeaders = []string{
	"Access-Token", "Api-Key", "Api-Token", "Apikey", "Auth-Token", "Job-Token", "Ocp-Apim-Subscription-Key", "Private-Token",
	"X-Access-Token", "X-Amz-Security-Token", "X-Api-Token", "X-Apikey", "X-Auth-Key", "X-Auth-Token", "X-Authorization",
	"X-Functions-Key", "X-Goog-Api-Key", "X-Session-Token", "X-Shopify-Access-Token", "X-Token", "X-Vault-Token",

	"Openai-Organization", "Paypal-Auth-Assertion", "Stripe-Account", "Stripe-Context", "X-Account-Id", "X-Client-Id",
	"X-Org-Id", "X-Organization-Id", "X-Scope-Orgid", "X-Tenant", "X-Tenant-Id", "X-User", "X-User-Id",

	"Client-Cert", "Remote-User", "Ssl-Client-Cert", "X-Amzn-Oidc-Identity", "X-Auth-Request-User", "X-Client-Cert",
	"X-Consumer-Id", "X-Forwarded-Client-Cert", "X-Forwarded-User", "X-Goog-Authenticated-User-Id", "X-Ssl-Client-Cert",
}

// callerRules say what a key is bound to.
type callerRules struct {
	moreHeaders []string
	ignoreHost  bool
	format      int

	naming map[string]bool // callerHeaders and moreHeaders
}

// CredentialHeaders names more headers that say who the caller is, beside the
// well-known ones. A key is bound to their values, under a [Scope] too.
func CredentialHeaders(names ...string) Option {
	return option(func(c *config) { c.moreHeaders = append(c.moreHeaders, names...) })
}

// IgnoreHost lets a retry name another host, as when clients reach each replica at
// its own address. Do not use it where the host names a tenant or a service.
func IgnoreHost() Option { return option(func(c *config) { c.ignoreHost = true }) }

// FingerprintFormat sets the format in which new keys are bound to their requests.
// The default is 2. Format 1 is for a store that is shared with a release that knows
// no other: it binds a key only to Authorization, X-Api-Key and Cookie.
func FingerprintFormat(format int) Option { return option(func(c *config) { c.format = format }) }

func (c *callerRules) prepare() error {
	switch {
	case c.format < 1 || c.format > latestFingerprint:
		return fmt.Errorf("the fingerprint format is %d, and must be 1 or %d", c.format, latestFingerprint)
	case c.format == 1 && (c.ignoreHost || len(c.moreHeaders) > 0):
		return errors.New("fingerprint format 1 can neither ignore the host nor take more credential headers")
	}
	c.naming = map[string]bool{}
	for _, name := range slices.Concat(callerHeaders, c.moreHeaders) {
		if !isToken(name) {
			return fmt.Errorf("the credential header %q is not a header name", name)
		}
		c.naming[http.CanonicalHeaderKey(name)] = true
	}
	slices.Sort(c.moreHeaders)
	return nil
}

// identify returns the key to store the request under, and its fingerprint.
func (x *exchange) identify(body []byte) (key string, digests []byte) {
	host := hostOf(x.r)
	switch {
	case x.ignoreHost:
		host = anyHost
	case x.format > 1:
		host = withoutDefaultPort(host)
	}
	request := fingerprint.Request(x.r, host, body)
	digests = append(make([]byte, 0, requestDigestSize+credentialDigestSize+1), request[:]...)
	if x.caller != "" {
		return x.clientKey + callerSeparator + x.caller, x.appendNamedHeaders(digests)
	}
	return x.clientKey, x.appendCredentials(digests, x.format)
}

// differs returns nil if a stored fingerprint is this request's, in any format and
// under any spelling of its host. own is the one that identify gave.
func (x *exchange) differs(stored, own []byte) *problem.Problem {
	if len(stored) < requestDigestSize {
		return &problem.KeyReused
	}
	switch same, err := x.isRequest([requestDigestSize]byte(stored), own); {
	case err != nil:
		return &problem.Overloaded
	case !same:
		return &problem.KeyReused
	}
	caller := stored[requestDigestSize:]
	if bytes.Equal(caller, own[requestDigestSize:]) {
		return nil
	}
	if x.caller != "" && (len(caller) == 0 || len(x.moreHeaders) == 0) {
		return nil // the headers were named, or no longer are, since it was stored
	}
	for format := 1; format <= latestFingerprint && x.caller == ""; format++ {
		if bytes.Equal(caller, x.appendCredentials(nil, format)) {
			return nil
		}
	}
	return &problem.CallerChanged
}

// isRequest fails only if there is no room to read the body again.
func (x *exchange) isRequest(digest [requestDigestSize]byte, own []byte) (bool, error) {
	if bytes.HasPrefix(own, digest[:]) {
		return true, nil
	}
	body, err := x.bodyAsSent()
	if err != nil {
		return false, err
	}
	host := withoutDefaultPort(hostOf(x.r))
	return fingerprint.Matches(digest, x.r, []string{host, host + ":80", host + ":443", anyHost}, body), nil
}

func hostOf(r *http.Request) string { return cmp.Or(r.Host, r.URL.Host) }

// withoutDefaultPort drops either scheme's port, since behind a TLS terminator
// the client's scheme is not known.
func withoutDefaultPort(host string) string {
	return strings.TrimSuffix(strings.TrimSuffix(host, ":80"), ":443")
}

// appendCredentials salts their digest with the key, so that the store does not
// show which records belong to one caller.
func (x *exchange) appendCredentials(digests []byte, format int) []byte {
	h := x.r.Header
	fields := [...][]string{h["Authorization"], h["X-Api-Key"], nil}
	sent := func(values []string) bool { return len(values) > 0 && values[0] != "" }
	if !sent(fields[0]) && !sent(fields[1]) {
		fields[2] = h["Cookie"]
	}
	b := wire.AppendString(make([]byte, 0, 512), x.clientKey)
	for _, values := range fields {
		b = appendValues(b, values)
	}
	if format == 1 {
		sum := sha256.Sum256(b)
		return append(digests, sum[:credentialDigestSize]...)
	}
	sum := sha256.Sum256(x.appendCaller(b))
	return append(append(digests, sum[:credentialDigestSize]...), byte(format))
}

// appendCaller appends what format 2 adds.
func (x *exchange) appendCaller(b []byte) []byte {
	var certificate []byte
	if x.r.TLS != nil && len(x.r.TLS.PeerCertificates) > 0 {
		certificate = x.r.TLS.PeerCertificates[0].Raw
	}
	b = wire.AppendString(b, certificate)

	var names []string
	for name := range x.r.Header {
		if x.naming[name] {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		b = appendValues(wire.AppendString(b, name), x.r.Header[name])
	}
	return b
}

// appendNamedHeaders binds a key that has a scope, whose other credentials may change.
func (x *exchange) appendNamedHeaders(digests []byte) []byte {
	if len(x.moreHeaders) == 0 {
		return digests
	}
	b := wire.AppendString(nil, x.clientKey)
	for _, name := range x.moreHeaders {
		b = appendValues(b, x.r.Header.Values(name))
	}
	sum := sha256.Sum256(b)
	return append(digests, sum[:credentialDigestSize]...)
}

func appendValues(b []byte, values []string) []byte {
	b = wire.AppendInt(b, len(values))
	for _, value := range values {
		b = wire.AppendString(b, value)
	}
	return b
}
