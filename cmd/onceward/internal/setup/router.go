package setup

import (
	"errors"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/onceward/onceward/internal/prefix"
)

// A match says which requests are a route's. Both are empty at the top level.
type match struct {
	host string // in lower case, or empty for any
	path string // clean
}

// label names the route in the log.
func (m match) label() string { return m.host + prefix.Clean(m.path) }

type pathValue string

func (*pathValue) Type() string     { return "path" }
func (v *pathValue) String() string { return string(*v) }

func (v *pathValue) Set(text string) error {
	if !strings.HasPrefix(text, "/") || strings.ContainsAny(text, "?*{%") {
		return errors.New("want the start of a path, such as /orders, with no pattern, query or escape")
	}
	*v = pathValue(prefix.Clean(text))
	return nil
}

type hostValue string

func (*hostValue) Type() string     { return "host" }
func (v *hostValue) String() string { return string(*v) }

var hostPattern = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*\.?$`)

func (v *hostValue) Set(text string) error {
	if _, err := netip.ParseAddr(text); err != nil && !hostPattern.MatchString(text) {
		return errors.New("want one host's name, such as api.example.com, with no port or pattern")
	}
	*v = hostValue(foldHost(text))
	return nil
}

func foldHost(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

// within returns the part of a prefix that lies in the route, if any does.
func (m match) within(p string) (part string, ok bool) {
	own, p := prefix.Clean(m.path), prefix.Clean(p)
	if prefix.Covers(p, own) {
		return own, true
	}
	return p, prefix.Covers(own, p)
}

// checkPrefixes refuses a prefix of the route's own that none of its requests can have.
// It would do nothing, and was most likely meant to be relative.
func (r *Route) checkPrefixes(top *Route) error {
	for _, list := range []struct {
		setting        string
		own, inherited []string
	}{{"skip", r.skip, top.skip}, {"defer", r.deferred, top.deferred}, {"webhook", r.webhooks, top.webhooks}} {
		if slices.Equal(list.own, list.inherited) {
			continue
		}
		for _, p := range list.own {
			if list.setting == "webhook" {
				p, _, _ = strings.Cut(p, "=")
			}
			if _, ok := r.within(p); !ok {
				return mistake(list.setting, "%s: %q is outside the route: write the whole path, from %s", list.setting, p, r.path)
			}
		}
	}
	return nil
}

// A router finds a request's route in one or two lookups for each segment of its path.
type router struct {
	routes  map[match]*assembly
	longest int // of their paths
	byHost  bool
	signed  []signedPrefix // the longest first
}

func (t *router) add(a *assembly) {
	m := match{a.route.host, prefix.Clean(a.route.path)}
	t.routes[m], t.longest, t.byHost = a, max(t.longest, len(m.path)), t.byHost || m.host != ""
	t.addSigned(a)
}

// find returns nil if there is none. The host may have a port.
func (t *router) find(host, path string) *assembly {
	if t.byHost {
		host = foldHost((&url.URL{Host: host}).Hostname())
	}
	return t.preferSigned(t.match(host, path), host, path)
}

// match returns the route that has the longest prefix of the path, or nil.
func (t *router) match(host, path string) *assembly {
	path = prefix.Clean(path)
	path = path[:min(len(path), t.longest+1)] // what is cut here is too long to match, and costs nothing
	for {
		if t.byHost {
			if a := t.routes[match{host, path}]; a != nil {
				return a
			}
		}
		if a := t.routes[match{"", path}]; a != nil || path == "/" {
			return a
		}
		path = path[:max(strings.LastIndexByte(path, '/'), 1)]
	}
}
