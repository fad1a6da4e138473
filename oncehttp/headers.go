package oncehttp

import (
	"net/http"
	"slices"
	"strings"
)

// A field is what a handler did to one response header. Only such changes are
// stored, so what outer middleware sets, such as CORS headers or a request id,
// is neither replayed nor doubled.
type field struct {
	name   string
	values []string
	added  bool // to the outer values; otherwise it replaces them, or with no values removes them
}

// diffHeader returns what turns outer into inner, removals only if asked.
func diffHeader(outer, inner http.Header, removals bool) []field {
	changes := make([]field, 0, len(inner))
	for name, values := range inner {
		before, existed := outer[name]
		switch {
		case existed && slices.Equal(values, before), strings.HasPrefix(name, http.TrailerPrefix):
		case len(before) > 0 && len(values) > len(before) && slices.Equal(values[:len(before)], before):
			changes = append(changes, field{name: name, values: slices.Clone(values[len(before):]), added: true})
		default:
			changes = append(changes, field{name: name, values: slices.Clone(values)})
		}
	}
	for name := range outer {
		if _, kept := inner[name]; removals && !kept {
			changes = append(changes, field{name: name})
		}
	}
	return changes
}

func applyHeader(h http.Header, changes []field) {
	for _, f := range changes {
		if !f.added {
			h[f.name] = slices.Clip(f.values)
			continue
		}
		for _, value := range f.values {
			if !slices.Contains(h[f.name], value) {
				h[f.name] = append(slices.Clip(h[f.name]), value)
			}
		}
	}
}

// notReplayed are Date, and the headers that describe one connection.
var notReplayed = []string{
	"Date", "Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection",
	"Te", "Trailer", "Transfer-Encoding", "Upgrade",
}

func replayable(changes []field, keepCookies bool) []field {
	var perConnection []string
	for _, f := range changes {
		if strings.EqualFold(f.name, "Connection") {
			perConnection = append(perConnection, headerNames(f.values)...)
		}
	}
	leftOut := func(f field) bool {
		name := http.CanonicalHeaderKey(f.name)
		return slices.Contains(notReplayed, name) || slices.Contains(perConnection, name) ||
			(name == "Set-Cookie" && !keepCookies)
	}
	if !slices.ContainsFunc(changes, leftOut) {
		return changes
	}
	return slices.DeleteFunc(slices.Clone(changes), leftOut)
}

// headerNames reads a header that lists other headers.
func headerNames(values []string) (names []string) {
	for _, value := range values {
		for name := range strings.SplitSeq(value, ",") {
			names = append(names, http.CanonicalHeaderKey(strings.TrimSpace(name)))
		}
	}
	return names
}

// trailers returns those that a handler declared, or set by http.TrailerPrefix.
func trailers(h http.Header, declared []string) (fields []field) {
	for name, values := range h {
		if bare, prefixed := strings.CutPrefix(name, http.TrailerPrefix); prefixed || slices.Contains(declared, name) {
			fields = append(fields, field{name: http.CanonicalHeaderKey(bare), values: slices.Clone(values)})
		}
	}
	return fields
}

func setTrailers(h http.Header, fields []field) {
	for _, f := range fields {
		delete(h, f.name) // a value from before the body would be sent again
		h[http.TrailerPrefix+f.name] = f.values
	}
}
