package oncehttp

// A stored fingerprint ties a key to its request and, where there is no scope, to
// its caller. The parts tell a reused key from a changed caller.
//
// It is the request's digest (32 bytes), and then the binding that package
// internal/caller lays out. Format 1 takes the host as it was spelt, and format 2
// drops a default port. A request matches a record of either.

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/onceward/onceward/internal/caller"
	"github.com/onceward/onceward/internal/problem"
	"github.com/onceward/onceward/oncehttp/internal/fingerprint"
)

const (
	requestDigestSize = sha256.Size
	latestFingerprint = caller.LatestFormat

	// anyHost stands for the host under IgnoreHost. No request can name it.
	anyHost = "any host"
)

// callerRules say what a key is bound to.
type callerRules struct {
	moreHeaders []string
	ignoreHost  bool
	format      int

	binding caller.Rules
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

func (c *callerRules) prepare() (err error) {
	switch {
	case c.format < 1 || c.format > latestFingerprint:
		return fmt.Errorf("the fingerprint format is %d, and must be 1 or %d", c.format, latestFingerprint)
	case c.format == 1 && (c.ignoreHost || len(c.moreHeaders) > 0):
		return errors.New("fingerprint format 1 can neither ignore the host nor take more credential headers")
	}
	c.binding, err = caller.NewRules(c.moreHeaders)
	return err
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
	digests = append(make([]byte, 0, requestDigestSize+caller.MaxBinding), request[:]...)
	return caller.StoredKey(x.clientKey, x.caller), x.binding.Append(digests, x.sender(), x.format)
}

func (x *exchange) sender() caller.Caller {
	c := caller.Caller{Key: x.clientKey, Scoped: x.caller != "", Header: x.r.Header}
	if x.r.TLS != nil && len(x.r.TLS.PeerCertificates) > 0 {
		c.Certificate = x.r.TLS.PeerCertificates[0].Raw
	}
	return c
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
	if binding := stored[requestDigestSize:]; bytes.Equal(binding, own[requestDigestSize:]) || x.binding.Matches(binding, x.sender()) {
		return nil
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
