package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

const minToken = 16

// Access says who may use the server.
type Access struct {
	// Token is needed for all but health and readiness. It can be empty on loopback.
	Token string
	// Hosts are the names that the server goes by, besides localhost and its addresses.
	Hosts []string
}

// Check returns an error unless it is safe to listen on addr.
func (a Access) Check(addr net.Addr) error {
	switch {
	case a.Token == "" && !isLoopback(addr):
		return fmt.Errorf("%s is not loopback, so it needs a token", addr)
	case a.Token == "" && len(a.Hosts) > 0:
		return errors.New("a host name means that others can reach it, so it needs a token")
	case a.Token != "" && (len(a.Token) < minToken || strings.ContainsFunc(a.Token, func(r rune) bool { return r <= ' ' || r > '~' })):
		return fmt.Errorf("the token must have %d or more ASCII characters, and no space", minToken)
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
			http.Error(w, "This server does not go by that name. To add one, use --admin-host.", http.StatusForbidden)
		case isCrossSite(r) && !link:
			http.Error(w, "Requests from other sites are refused.", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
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

func (c Config) authorize(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		current := c.Token
		if c.CurrentToken != nil {
			current = c.CurrentToken()
		}
		want := sha256.Sum256([]byte(current))
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got := sha256.Sum256([]byte(token))
		if c.Token != "" && (!strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(got[:], want[:]) != 1) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "Send the token as Authorization: Bearer TOKEN.", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
