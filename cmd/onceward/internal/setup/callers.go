package setup

import (
	"log/slog"
	"slices"
	"strings"

	"github.com/onceward/onceward/cmd/onceward/internal/caller"
	"github.com/onceward/onceward/oncehttp"
)

// callerSettings say what a key is bound to.
type callerSettings struct {
	scope                    []string
	scopeHeader, scopeCookie string
	jwks, jwtIssuer          string
	jwtAudiences             []string
	credentialHeaders        []string
	ignoreHost               bool
	fingerprintFormat        int
}

func (r *Route) registerCallers(f flags) {
	f.StringSliceVar(&r.scope, "scope", nil, "give each caller keys of its own; a `PART` of its name is header:NAME, cookie:NAME, jwt:CLAIM or cert (repeatable)")
	f.StringVar(&r.scopeHeader, "scope-header", "", "the same as --scope header:`NAME`")
	f.StringVar(&r.scopeCookie, "scope-cookie", "", "the same as --scope cookie:`NAME`")
	f.StringVar(&r.jwks, "jwks", "", "file or `URL` of the public keys that verify tokens, for a jwt: scope")
	f.StringVar(&r.jwtIssuer, "jwt-issuer", "", "the `ISSUER` that a token must name")
	f.StringSliceVar(&r.jwtAudiences, "jwt-audience", nil, "an `AUDIENCE` that a token may be for; with none, it must name none (repeatable)")
	f.StringSliceVar(&r.credentialHeaders, "credential-header", nil, "also bind a key to the header `NAME` (repeatable)")
	f.BoolVar(&r.ignoreHost, "ignore-host", false, "let a retry name another host, such as another replica's address")
	f.IntVar(&r.fingerprintFormat, "fingerprint-format", 2, "`FORMAT` of new keys' fingerprints; 1 while the store is shared with a release that knows no other")
}

func (r *Route) assembleCallers(a *assembly) error {
	a.use("credential-header", oncehttp.CredentialHeaders(r.credentialHeaders...))
	a.use("fingerprint-format", oncehttp.FingerprintFormat(r.fingerprintFormat))
	if r.ignoreHost {
		a.use("ignore-host", oncehttp.IgnoreHost())
	}
	return r.assembleScope(a)
}

func (r *Route) assembleScope(a *assembly) error {
	parts, err := r.scopeParts()
	if err != nil {
		return err
	}
	scope := caller.Scope{Parts: parts}
	switch {
	case scope.Has(caller.Certificate) && a.settings.clientCA == "":
		return mistake("scope", "--scope cert needs --client-ca, which verifies the certificates")
	case scope.Has(caller.Claim):
		scope.Tokens, err = r.verifier(a)
		if err != nil {
			return err
		}
	case r.jwks != "":
		a.onStart(func() {
			a.log.Warn("--jwks has no effect where --scope has no jwt: part, and tokens are not checked there")
		})
	}
	if len(parts) > 0 {
		a.use("scope", scope.Option())
		a.onStart(func() { warnOfChangingScope(a.log, parts) })
	}
	return nil
}

func (c *callerSettings) scopeParts() (parts []caller.Part, err error) {
	setting, texts := "scope", c.scope
	switch {
	case c.scopeHeader != "" && c.scopeCookie != "":
		return nil, mistake("scope-cookie", "give --scope-header or --scope-cookie, not both; --scope takes several parts")
	case len(texts) > 0 && c.scopeHeader+c.scopeCookie != "":
		return nil, mistake("scope", "--scope cannot go with --scope-header or --scope-cookie: make that a part of it")
	case c.scopeHeader != "":
		setting, texts = "scope-header", []string{"header:" + c.scopeHeader}
	case c.scopeCookie != "":
		setting, texts = "scope-cookie", []string{"cookie:" + c.scopeCookie}
	}
	for _, text := range texts {
		part, err := caller.ParsePart(text)
		if err != nil {
			return nil, mistake(setting, "the scope %q: %w", text, err)
		}
		if setting == "scope" && part == (caller.Part{Kind: caller.Header, Name: "Host"}) { // net/http keeps it apart, so it is never found
			return nil, mistake(setting, "the host cannot be a part of a scope: give each host a route with a name of its own")
		}
		parts = append(parts, part)
	}
	return parts, nil
}

// keySetURL is the key under which routes share a key set. It outlasts a reload, during which its server may be down.
type keySetURL string

func (c *callerSettings) verifier(a *assembly) (_ *caller.Verifier, err error) {
	v := &caller.Verifier{Issuer: c.jwtIssuer, Audiences: c.jwtAudiences}
	switch {
	case c.jwks == "" || c.jwtIssuer == "":
		return nil, mistake("scope", "a jwt: scope needs --jwks and --jwt-issuer: a replay never reaches the upstream, so the proxy verifies the token")
	case strings.Contains(c.jwks, "://"):
		v.Keys, err = share(a.generation, keySetURL(c.jwks), func() (*caller.KeySet, func(), error) {
			keys, err := caller.KeysAt(c.jwks, a.guard.Logger())
			return keys, nil, err
		})
	default:
		v.Keys, err = caller.KeysInFile(c.jwks, a.log)
	}
	if err != nil {
		return nil, mistake("jwks", "--jwks: %w", err)
	}
	return v, nil
}

// warnOfChangingScope names each part that is likely to change between a request and its retry.
func warnOfChangingScope(log *slog.Logger, parts []caller.Part) {
	const risk = "a retry that comes after it is refreshed counts as another caller's, and runs a second time. " +
		"Scope by a value that stays the same, such as jwt:sub, or give no scope, and such a retry is refused"
	for _, part := range parts {
		inName := func(word string) bool { return strings.Contains(strings.ToLower(part.Name), word) }
		switch {
		case part.Kind == caller.Cookie:
			log.Warn("the scope has a cookie: if it is a session's, "+risk, "cookie", part.Name)
		case part.Kind == caller.Header && slices.ContainsFunc([]string{"authorization", "cookie", "token", "session", "jwt"}, inName):
			log.Warn("the scope has a header: if it holds a token that expires, "+risk, "header", part.Name)
		case part.Kind == caller.Claim && slices.Contains([]string{"jti", "iat", "nbf", "exp", "sid", "nonce", "auth_time"}, part.Name):
			log.Warn("the scope has a claim that differs between one caller's tokens: "+risk, "claim", part.Name)
		}
	}
}
