package fingerprint

import (
	"bytes"
	"cmp"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"
)

const maxFields = 10_000

// A field is one name=value of a form. To PHP, Rails and their like, a name
// such as a[b][c] is a path into the variable a.
type field struct {
	name, value string
	hasValue    bool // "a" is nil to Rails, and "a=" is empty
	index       int  // its place in the form

	base, subscripts string // "A" and "[B][C]": folded, as some servers ignore case
}

// PHP reads a.b and "a b" as a_b.
var phpName = strings.NewReplacer(".", "_", " ", "_")

// appendForm appends the fields sorted by name, but for those whose order a
// server may give a meaning to.
func appendForm(b, body []byte) ([]byte, bool) {
	fields, ok := parseForm(body)
	if !ok {
		return nil, false
	}
	slices.SortFunc(fields, func(x, y field) int {
		return cmp.Or(strings.Compare(x.base, y.base), strings.Compare(x.subscripts, y.subscripts), x.index-y.index)
	})
	for len(fields) > 0 {
		n := 1
		for n < len(fields) && fields[n].base == fields[0].base {
			n++
		}
		variable := fields[:n]
		if orderMatters(variable) {
			slices.SortFunc(variable, func(x, y field) int { return x.index - y.index })
		}
		for _, f := range variable {
			b = appendString(b, f.name)
			if f.hasValue {
				b = appendString(append(b, '='), f.value)
			} else {
				b = append(b, '&')
			}
		}
		fields = fields[n:]
	}
	return b, true
}

// orderMatters reports whether, of the sorted fields of one variable, one
// appends (a[]) or can overwrite another (a and a[b]; a[b] and a[b][c]).
func orderMatters(variable []field) bool {
	for i, f := range variable {
		if strings.Contains(f.subscripts, "[]") || strings.Contains(f.subscripts, "[ ]") {
			return true
		}
		if i > 0 {
			outer := variable[i-1].subscripts
			if len(outer) < len(f.subscripts) && strings.HasPrefix(f.subscripts, outer) {
				return true
			}
		}
	}
	return false
}

func parseForm(body []byte) ([]field, bool) {
	// Some servers split fields at a semicolon, and some do not.
	n := bytes.Count(body, []byte("&")) + 1
	if n > maxFields || bytes.IndexByte(body, ';') >= 0 {
		return nil, false
	}
	fields := make([]field, 0, n)
	for text := range strings.SplitSeq(string(body), "&") {
		if text == "" {
			continue
		}
		f, ok := parseField(text)
		if !ok {
			return nil, false
		}
		f.index = len(fields)
		fields = append(fields, f)
	}
	return fields, true
}

func parseField(text string) (field, bool) {
	name, value, hasValue := strings.Cut(text, "=")
	name, err := url.QueryUnescape(name)
	if err != nil || !utf8.ValidString(name) {
		return field{}, false
	}
	if value, err = url.QueryUnescape(value); err != nil {
		return field{}, false
	}
	folded := string(appendFolded(make([]byte, 0, 64), []byte(name)))
	base, _, _ := strings.Cut(folded, "[")
	f := field{name: name, value: value, hasValue: hasValue, base: phpName.Replace(base), subscripts: folded[len(base):]}
	return f, wellFormed(base, f.subscripts)
}

// wellFormed reports whether a name is a base and whole subscripts. Servers
// repair other names, each in its own way, and may turn two of them into one.
func wellFormed(base, subscripts string) bool {
	if base == "" || base[0] == ' ' || strings.ContainsAny(base, "]\x00") {
		return false
	}
	for subscripts != "" {
		inner, rest, closed := strings.Cut(subscripts[1:], "]")
		if subscripts[0] != '[' || !closed || strings.ContainsAny(inner, "[\x00") {
			return false
		}
		subscripts = rest
	}
	return true
}
