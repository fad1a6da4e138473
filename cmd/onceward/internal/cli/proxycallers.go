package cli

import (
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/onceward/onceward/oncehttp"
)

// callerOptions say what a key is bound to.
func (f *proxyFlags) callerOptions() []oncehttp.Option {
	options := []oncehttp.Option{oncehttp.CredentialHeaders(f.credentialHeaders...), oncehttp.FingerprintFormat(f.fingerprintFormat)}
	if f.scopeHeader != "" || f.scopeCookie != "" {
		options = append(options, oncehttp.Scope(f.scope))
	}
	if f.ignoreHost {
		options = append(options, oncehttp.IgnoreHost())
	}
	return options
}

// scope returns who sent r, or "" if r does not say. It takes every value, since
// servers differ on which of several counts.
func (f *proxyFlags) scope(r *http.Request) string {
	if f.scopeHeader != "" {
		return strings.Join(r.Header.Values(f.scopeHeader), "\n")
	}
	var values []string
	for _, cookie := range r.CookiesNamed(f.scopeCookie) {
		values = append(values, cookie.Value)
	}
	return strings.Join(values, "\n")
}

// warnOfChangingScope names a scope that is likely to change between a request and its retry.
func (f *proxyFlags) warnOfChangingScope(log *slog.Logger) {
	const risk = "a retry that comes after it is refreshed counts as another caller's, and runs a second time. " +
		"Scope by a value that stays the same, or give no scope, and such a retry is refused"
	header := strings.ToLower(f.scopeHeader)
	switch {
	case f.scopeCookie != "":
		log.Warn("--scope-cookie: if this is a session cookie, "+risk, "cookie", f.scopeCookie)
	case slices.ContainsFunc([]string{"authorization", "cookie", "token", "session", "jwt"}, func(word string) bool { return strings.Contains(header, word) }):
		log.Warn("--scope-header: if this holds a token that expires, "+risk, "header", f.scopeHeader)
	}
}
