// Package prefix matches the paths of requests by whole segments.
package prefix

import (
	"path"
	"strings"
)

// Clean resolves dots and doubled slashes, so that no spelling escapes a prefix.
func Clean(p string) string {
	if !strings.HasPrefix(p, "/") {
		p = "/" + p
	}
	return path.Clean(p)
}

// Covers reports whether p is prefix, or below it. Both must be clean.
func Covers(prefix, p string) bool {
	rest, ok := strings.CutPrefix(p, prefix)
	return ok && (rest == "" || rest[0] == '/' || prefix == "/")
}
