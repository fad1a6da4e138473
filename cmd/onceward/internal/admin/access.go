package admin

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/onceward/onceward/console"
)

// Access says who may use the server.
type Access struct {
	// One of Tokens is needed for all but health and readiness. There can be none on loopback.
	Tokens []console.Token
	// Hosts are the names that the server goes by, besides localhost and its addresses.
	Hosts []string
}

// Check returns an error unless it is safe to listen on addr.
func (a Access) Check(addr net.Addr) error {
	switch {
	case len(a.Tokens) == 0 && !isLoopback(addr):
		return fmt.Errorf("%s is not loopback, so it needs a token", addr)
	case len(a.Tokens) == 0 && len(a.Hosts) > 0:
		return errors.New("a host name means that others can reach it, so it needs a token")
	default:
		return nil
	}
}

func isLoopback(addr net.Addr) bool {
	tcp, ok := addr.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback()
}

// protect keeps other sites out, which could otherwise use an operator's browser.
func (a Access) protect(addr net.Addr, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cache-Control", "no-store")
		link := r.Method == http.MethodGet && r.URL.Path == "/" && r.Header.Get("Sec-Fetch-Dest") == "document"
		switch {
		case !a.knows(r.Host, addr):
			forbid(w, r, "unknown_host", "This server does not go by that name. To add one, use --admin-host.")
		case isCrossSite(r) && !link:
			forbid(w, r, "cross_site", "Requests from other sites are refused.")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// forbid answers in the form that the route's other errors have.
func forbid(w http.ResponseWriter, r *http.Request, code, detail string) {
	if !strings.HasPrefix(r.URL.Path, versioned) {
		http.Error(w, detail, http.StatusForbidden)
		return
	}
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(http.StatusForbidden)
	_ = json.NewEncoder(w).Encode(map[string]any{ // fails only if the client has gone
		"type": "about:blank", "title": "Forbidden", "status": http.StatusForbidden, "code": code, "detail": detail,
	})
}

// knows refuses the name of a site that has pointed its DNS at this server.
func (a Access) knows(host string, addr net.Addr) bool {
	name := hostname(host)
	if ip, err := netip.ParseAddr(name); err == nil && (ip.IsLoopback() || !isLoopback(addr)) {
		return true
	}
	return name == "localhost" || slices.ContainsFunc(a.Hosts, func(h string) bool { return hostname(h) == name })
}

func hostname(host string) string { return strings.ToLower((&url.URL{Host: host}).Hostname()) }

// isCrossSite covers reads too, which http.CrossOriginProtection lets by.
func isCrossSite(r *http.Request) bool {
	unsafe := *r
	unsafe.Method = http.MethodPost
	return new(http.CrossOriginProtection).Check(&unsafe) != nil
}

// identify returns the holder of the request's token. A server that began with none lets anyone in.
func (c Config) identify(r *http.Request) (user console.User, ok bool) {
	tokens := c.Tokens
	if len(tokens) == 0 {
		return console.User{Name: "anonymous"}, true
	}
	if c.CurrentTokens != nil {
		tokens = c.CurrentTokens()
	}
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got := sha256.Sum256([]byte(secret))
	for _, token := range tokens {
		want := sha256.Sum256([]byte(token.Secret))
		if subtle.ConstantTimeCompare(got[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer") {
			user, ok = console.User{Name: token.Name, ReadOnly: token.ReadOnly}, true
		}
	}
	return user, ok
}

type userKey struct{}

// authorize guards the routes that are not the console's, and puts the user in the request's context.
func (c Config) authorize(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch user, ok := c.identify(r); {
		case !ok:
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "Send the token as Authorization: Bearer TOKEN.", http.StatusUnauthorized)
		case user.ReadOnly && r.Method != http.MethodGet && r.Method != http.MethodHead:
			http.Error(w, "This token is read-only.", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), userKey{}, user)))
		}
	})
}
