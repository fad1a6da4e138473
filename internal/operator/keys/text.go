package keys

import (
	"encoding/base64"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Printable returns s in a form that a terminal shows and does not obey. Text
// that would not read back as it is gets double quotes and backslash escapes.
func Printable(s string) string {
	hidden := strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) })
	if hidden || !utf8.ValidString(s) || strings.HasPrefix(s, `"`) || s != strings.TrimSpace(s) {
		return strconv.Quote(s)
	}
	return s
}

// Exact returns s in base64 if a JSON string cannot hold it, and otherwise "".
func Exact(s string) string {
	if utf8.ValidString(s) {
		return ""
	}
	return base64.StdEncoding.EncodeToString([]byte(s))
}
