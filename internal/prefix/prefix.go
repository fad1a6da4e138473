// Package prefix matches the paths of requests by whole segments.
package prefix

import (
	"path"
	"strings"
)

// Clean resolves dots and doubled slashes, so that no spelling escapes a prefix.
func Clean(p string) string { return path.Clean("/" + p) }

// Covers reports whether p is prefix, or below it. Both must be clean.
func Covers(prefix, p string) bool {
	rest, ok := strings.CutPrefix(p, prefix)
	return ok && (rest == "" || rest[0] == '/' || prefix == "/")
}

// Resembles reports whether some server could take p, which need not be clean, for a
// path that the clean prefix covers. Servers differ: they may ignore letter case, dot
// segments, ;parameters or an ending such as .json, or read a backslash as a slash.
func Resembles(prefix, p string) bool {
	var segments []string
	for segment := range strings.FieldsFuncSeq(strings.ToLower(p), func(r rune) bool { return r == '/' || r == '\\' }) {
		segment, _, _ = strings.Cut(segment, ";")
		segments = append(segments, strings.TrimSpace(segment))
	}
	loose, prefix := "/"+strings.Join(segments, "/"), strings.ToLower(prefix)
	for _, reading := range []string{loose, Clean(loose), strings.ToLower(Clean(p))} {
		if Covers(prefix, reading) || strings.HasPrefix(reading, prefix+".") {
			return true
		}
	}
	return false
}
