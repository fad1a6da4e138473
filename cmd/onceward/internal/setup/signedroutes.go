package setup

import (
	"cmp"
	"slices"
	"strings"

	"github.com/onceward/onceward/internal/prefix"
)

// A signedPrefix is one under which a route checks signatures.
type signedPrefix struct {
	path string
	*assembly
}

func (t *router) addSigned(a *assembly) {
	if a.verifier == nil {
		return
	}
	for _, spec := range a.route.hooks() {
		start, _, _ := strings.Cut(spec, "=")
		if path, ok := a.route.within(start); ok {
			t.signed = append(t.signed, signedPrefix{path, a})
		}
	}
	slices.SortStableFunc(t.signed, func(a, b signedPrefix) int {
		return cmp.Or(len(b.path)-len(a.path), len(b.route.host)-len(a.route.host))
	})
}

// preferSigned returns the route of a sender whose handler the request could reach, or
// else found. Otherwise /HOOKS would take the default route, past the check on /hooks.
func (t *router) preferSigned(found *assembly, host, path string) *assembly {
	if len(t.signed) == 0 || found == nil {
		return found
	}
	readings, own := prefix.Read(path), prefix.Clean(found.route.path)
	for _, s := range t.signed {
		// An upstream that is not told the host serves the same paths whichever was asked for.
		sameSite := found.route.host == "" && found.route.upstream == s.route.upstream && !found.route.preserveHost
		switch {
		case !readings.MayBeUnder(s.path):
		case prefix.Covers(s.path, own) && readings.AreUnder(own): // the route found is at least as exact
			return found
		case s.route.host == "" || s.route.host == host || sameSite:
			return s.assembly
		}
	}
	return found
}
