package setup

import (
	"cmp"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/onceward/onceward/oncehttp"
)

// callerSettings say what a key is bound to.
type callerSettings struct {
	scopeHeader, scopeCookie string
	credentialHeaders        []string
	ignoreHost               bool
	fingerprintFormat        int
}

func (r *Route) registerCallers(f flags) {
	f.StringVar(&r.scopeHeader, "scope-header", "", "give each value of the header `NAME` keys of its own")
	f.StringVar(&r.scopeCookie, "scope-cookie", "", "give each value of the cookie `NAME` keys of its own")
	f.StringSliceVar(&r.credentialHeaders, "credential-header", nil, "also bind a key to the header `NAME` (repeatable)")
	f.BoolVar(&r.ignoreHost, "ignore-host", false, "let a retry name another host, such as another replica's address")
	f.IntVar(&r.fingerprintFormat, "fingerprint-format", 2, "`FORMAT` of new keys' fingerprints; 1 while the store is shared with a release that knows no other")
}

func (r *Route) assembleCallers(a *assembly) error {
	setting := "scope-header"
	if r.scopeCookie != "" {
		setting = "scope-cookie"
	}
	// Headers and cookies have one rule for their names.
	scope := http.Cookie{Name: cmp.Or(r.scopeHeader, r.scopeCookie)} //nolint:gosec // never sent
	switch {
	case r.scopeHeader != "" && r.scopeCookie != "":
		return mistake(setting, "give --scope-header or --scope-cookie, not both")
	case scope.Name != "" && scope.Valid() != nil:
		return mistake(setting, "the scope %q is not the name of a header or a cookie", scope.Name)
	case scope.Name != "":
		a.use(setting, oncehttp.Scope(r.scopeValue))
	}
	a.use("credential-header", oncehttp.CredentialHeaders(r.credentialHeaders...))
	a.use("fingerprint-format", oncehttp.FingerprintFormat(r.fingerprintFormat))
	if r.ignoreHost {
		a.use("ignore-host", oncehttp.IgnoreHost())
	}
	a.onStart(func() { r.warnOfChangingScope(a.log) })
	return nil
}

// scopeValue returns who sent r, or "" if r does not say. It takes every value, since
// servers differ on which of several counts.
func (c *callerSettings) scopeValue(r *http.Request) string {
	if c.scopeHeader != "" {
		return strings.Join(r.Header.Values(c.scopeHeader), "\n")
	}
	var values []string
	for _, cookie := range r.CookiesNamed(c.scopeCookie) {
		values = append(values, cookie.Value)
	}
	return strings.Join(values, "\n")
}

// warnOfChangingScope names a scope that is likely to change between a request and its retry.
func (c *callerSettings) warnOfChangingScope(log *slog.Logger) {
	const risk = "a retry that comes after it is refreshed counts as another caller's, and runs a second time. " +
		"Scope by a value that stays the same, or give no scope, and such a retry is refused"
	header := strings.ToLower(c.scopeHeader)
	switch {
	case c.scopeCookie != "":
		log.Warn("--scope-cookie: if this is a session cookie, "+risk, "cookie", c.scopeCookie)
	case slices.ContainsFunc([]string{"authorization", "cookie", "token", "session", "jwt"}, func(word string) bool { return strings.Contains(header, word) }):
		log.Warn("--scope-header: if this holds a token that expires, "+risk, "header", c.scopeHeader)
	}
}
