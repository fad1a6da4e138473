package prefix

import (
	"slices"
	"strings"
)

// Readings are the paths, in lower case, that servers could take a request's path for.
type Readings []string

// Read allows for the ways in which servers differ. They may ignore letter case or
// ;parameters, leave dot segments as they are, or read a backslash as a slash.
func Read(p string) Readings {
	p = strings.ToLower(p)
	var segments []string
	for segment := range strings.FieldsFuncSeq(p, func(r rune) bool { return r == '/' || r == '\\' }) {
		segment, _, _ = strings.Cut(segment, ";")
		segments = append(segments, strings.TrimSpace(segment))
	}
	loose := "/" + strings.Join(segments, "/")
	return Readings{Clean(p), loose, Clean(loose)}
}

// MayBeUnder reports whether the clean prefix covers any reading. Some servers also ignore an ending such as .json.
func (r Readings) MayBeUnder(prefix string) bool {
	prefix = strings.ToLower(prefix)
	return slices.ContainsFunc(r, func(p string) bool {
		rest, ok := strings.CutPrefix(p, prefix)
		return Covers(prefix, p) || (ok && rest[0] == '.')
	})
}

// AreUnder reports whether the clean prefix covers every reading.
func (r Readings) AreUnder(prefix string) bool {
	prefix = strings.ToLower(prefix)
	return !slices.ContainsFunc(r, func(p string) bool { return !Covers(prefix, p) })
}

// HaveDots reports whether a server could find a . or .. segment in the path.
func (r Readings) HaveDots() bool {
	return slices.ContainsFunc(r, func(p string) bool {
		return strings.Contains(p+"/", "/./") || strings.Contains(p+"/", "/../")
	})
}
