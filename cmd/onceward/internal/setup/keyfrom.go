package setup

import (
	"strings"

	"github.com/onceward/onceward/oncehttp"
)

type keyFromSettings struct{ keyFrom []string }

func (r *Route) registerKeyFrom(f flags) {
	f.StringSliceVar(&r.keyFrom, "key-from", nil, "`SOURCE` of the key, in place of --header: header:NAME, json:FIELD, form:FIELD or query:NAME; several make one key (repeatable)")
}

func (r *Route) assembleKeyFrom(a *assembly) error {
	if len(r.keyFrom) == 0 {
		return nil
	}
	var parts []oncehttp.Source
	var headers []string
	for _, text := range r.keyFrom {
		kind, name, _ := strings.Cut(text, ":")
		if namedSources[kind] == nil || name == "" {
			return mistake("key-from", "--key-from %q: want header:NAME, json:FIELD, form:FIELD or query:NAME", text)
		}
		// Read as one name, it would never be found, and every request would run unguarded.
		if i := strings.IndexAny(name, "+; "); i >= 0 && strings.Contains(name[i:], ":") {
			return mistake("key-from", "--key-from %q: separate the parts with commas", text)
		}
		if name != strings.TrimSpace(name) {
			return mistake("key-from", "--key-from %q: write no space around the name", text)
		}
		if kind == "json" && (strings.HasPrefix(name, "$.") || strings.HasPrefix(name, "/") || strings.Contains(name, "[")) {
			return mistake("key-from", "--key-from %q: name a JSON field with dots alone, as in json:items.0.id", text)
		}
		parts = append(parts, namedSources[kind](name))
		if kind == "header" {
			headers = append(headers, name)
		}
	}
	if headers != nil {
		a.proxy.KeyHeader = strings.Join(headers, ", ")
	}
	a.use("key-from", oncehttp.KeyFrom(oncehttp.FromAll(parts...)))
	return nil
}
