package setup

import (
	"slices"
	"strings"
)

// checkHosts refuses routes that send one path to two upstreams by its host, and keep keys that
// leave the host out under one name. The second upstream's request would get the first one's answer.
func (gen *generation) checkHosts() error {
	var hosts []string
	for _, a := range gen.routes {
		hosts = append(hosts, a.route.host)
	}
	slices.Sort(hosts)
	hosts = slices.Compact(hosts)
	for _, a := range gen.routes {
		if r := a.route; r.host != "" && (r.ignoreHost || len(r.hooks()) > 0) {
			if err := gen.checkAgainstHosts(r, hosts); err != nil {
				return r.locate(err)
			}
		}
	}
	return nil
}

func (gen *generation) checkAgainstHosts(r *Route, hosts []string) error {
	const advice = "and their upstreams differ, so one could answer for the other: give this route a name of its own"
	for _, host := range hosts {
		if other := gen.rival(r, host, r.path); other != nil && r.ignoreHost && other.ignoreHost {
			return mistake("", "with ignore-host, this route shares its keys with %s, %s", other.label(), advice)
		}
		for _, spec := range r.hooks() {
			start, source, _ := strings.Cut(spec, "=")
			path, isOwn := r.within(start)
			if !isOwn || slices.Contains(strings.Split(strings.ToLower(source), "+"), "header:host") {
				continue
			}
			if other := gen.rival(r, host, path); other != nil && slices.Contains(other.hooks(), spec) {
				return mistake("", "this route shares the ids of the webhook %s with %s, %s", start, other.label(), advice)
			}
		}
	}
	return nil
}

// rival returns the route of a host and a path if it has r's name and another upstream, or else nil.
func (gen *generation) rival(r *Route, host, path string) *Route {
	a := gen.router.find(host, path)
	if host == r.host || a == nil || a.route.name != r.name || a.route.upstream == r.upstream {
		return nil
	}
	return a.route
}
