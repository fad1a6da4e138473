package console

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// checkOrigin keeps other sites from using an operator's browser.
func (c *config) checkOrigin(r *http.Request) error {
	if c.anyone && !c.knowsHost(r.Host) {
		return newProblem(http.StatusForbidden, "unknown_host",
			"This console lets anyone in, so it answers only to localhost, IP addresses and the host names that it was given.")
	}
	if new(http.CrossOriginProtection).Check(r) != nil {
		return newProblem(http.StatusForbidden, "cross_site", "Changes that come from another site are refused. Use the console's own page.")
	}
	return nil
}

func (c *config) knowsHost(host string) bool {
	name := hostname(host)
	_, err := netip.ParseAddr(name)
	return err == nil || name == "localhost" || slices.ContainsFunc(c.hosts, func(h string) bool { return hostname(h) == name })
}

func hostname(host string) string { return strings.ToLower((&url.URL{Host: host}).Hostname()) }

// identify returns who sent r. A user with no name is read-only, since the audit trail could not say who had acted.
func (c *config) identify(r *http.Request) (User, error) {
	var user User
	var known bool
	switch {
	case c.anyone:
		user, known = User{Name: "anonymous"}, true
	case c.authorize != nil:
		user, known = c.authorize(r)
	default:
		user, known = c.bearer(r)
	}
	switch {
	case known:
		user.ReadOnly = user.ReadOnly || user.Name == ""
		return user, nil
	case len(c.tokens) > 0 || c.hooks.AsksForToken:
		return User{}, newProblem(http.StatusUnauthorized, "token_required", "Send a valid token, as Authorization: Bearer TOKEN.")
	default:
		return User{}, newProblem(http.StatusForbidden, "forbidden", "You may not use this console. Sign in, and try again.")
	}
}

// bearer compares digests, and all of them, so that its time tells nothing of a secret or its length.
func (c *config) bearer(r *http.Request) (user User, known bool) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got := sha256.Sum256([]byte(strings.TrimSpace(secret)))
	for _, t := range c.tokens {
		want := sha256.Sum256([]byte(t.Secret))
		if subtle.ConstantTimeCompare(got[:], want[:]) == 1 {
			user, known = User{Name: t.Name, ReadOnly: t.ReadOnly}, true
		}
	}
	return user, known && strings.EqualFold(scheme, "Bearer")
}
