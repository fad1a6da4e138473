package oncehttp

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/onceward/onceward"
)

// A Source says where a webhook's delivery id is.
type Source struct {
	kind  sourceKind
	name  string
	parts []Source
}

type sourceKind int

const (
	inHeader sourceKind = iota
	inJSON
	inForm
	inQuery
	inScope
	inParts
)

// FromHeader takes the id from a header, such as X-GitHub-Delivery or Host.
func FromHeader(name string) Source { return Source{kind: inHeader, name: name} }

// FromJSON takes the id from a string or number in a JSON body. A nested field is
// named by a dotted path, in which a number picks an array's element: "data.id",
// or "items.0.id".
func FromJSON(field string) Source { return Source{kind: inJSON, name: field} }

// FromForm takes the id from a field of a URL-encoded or multipart body.
func FromForm(field string) Source { return Source{kind: inForm, name: field} }

// FromQuery takes the id from a parameter of the URL.
func FromQuery(name string) Source { return Source{kind: inQuery, name: name} }

// FromScope is a part for [FromAll]: a digest of the caller's [Scope], so that each
// caller has ids of its own.
func FromScope() Source { return Source{kind: inScope} }

// FromAll makes one id of several parts, such as a CloudEvent's source and id. A
// delivery that lacks any of them has no id.
func FromAll(parts ...Source) Source {
	if len(parts) == 1 {
		return parts[0]
	}
	return Source{kind: inParts, parts: slices.Clone(parts)}
}

// leaves returns the parts that are not made of others.
func (s Source) leaves() (leaves []Source) {
	if s.kind != inParts {
		return []Source{s}
	}
	for _, part := range s.parts {
		leaves = append(leaves, part.leaves()...)
	}
	return leaves
}

func (s Source) check(hasScope bool) error {
	leaves := s.leaves()
	if !slices.ContainsFunc(leaves, func(part Source) bool { return part.kind != inScope }) {
		return errors.New("the id needs a part that comes from the delivery")
	}
	for _, part := range leaves {
		switch {
		case part.kind == inHeader && !isToken(part.name):
			return fmt.Errorf("%q is not a header name", part.name)
		case part.kind == inJSON && slices.Contains(strings.Split(part.name, "."), ""):
			return fmt.Errorf("the JSON field %q has an empty part", part.name)
		case (part.kind == inForm || part.kind == inQuery) && part.name == "":
			return errors.New("a form field or query parameter has no name")
		case part.kind == inScope && !hasScope:
			return errors.New("the id has the scope as a part, and no scope is set")
		}
	}
	return nil
}

var errIDUnusable = errors.New("is a delivery id of over 1,024 bytes, or with control characters or broken text")

// deliveryID returns "" for a delivery that has none.
func (x *exchange) deliveryID() (string, error) {
	id := x.read(*x.route.source)
	// JSON decoding turns broken text into U+FFFD, which could merge two ids.
	unusable := func(r rune) bool { return unicode.IsControl(r) || r == unicode.ReplacementChar }
	if len(id) > onceward.MaxKey || strings.ContainsFunc(id, unusable) {
		return "", errIDUnusable
	}
	return id, nil
}

func (x *exchange) read(s Source) string {
	switch s.kind {
	case inJSON:
		return jsonField(x.body, s.name)
	case inForm:
		return x.formField(s.name)
	case inQuery:
		return x.r.URL.Query().Get(s.name)
	case inScope:
		_, digest := SplitKey(JoinKey("", x.scope(x.r)))
		return digest
	case inParts:
		return x.readParts(s.leaves())
	default:
		if strings.EqualFold(s.name, "Host") { // net/http keeps it apart
			return strings.ToLower(withoutDefaultPort(hostOf(x.r)))
		}
		return x.r.Header.Get(s.name)
	}
}

// escapePart keeps "a|b" and "c" apart from "a" and "b|c". It is part of the stored key.
var escapePart = strings.NewReplacer(`\`, `\\`, `|`, `\|`)

func (x *exchange) readParts(parts []Source) string {
	values := make([]string, len(parts))
	for i, part := range parts {
		if values[i] = escapePart.Replace(x.read(part)); values[i] == "" {
			return ""
		}
	}
	return strings.Join(values, "|")
}

// formField parses a copy of the request, so that the handler finds its own unread.
// Where outer middleware has parsed the form already, that is used.
func (x *exchange) formField(name string) string {
	if x.r.PostForm.Has(name) {
		return x.r.PostForm.Get(name)
	}
	r := http.Request{Method: http.MethodPost, Header: x.r.Header, Body: io.NopCloser(bytes.NewReader(x.body))}
	_ = r.ParseMultipartForm(int64(len(x.body))) // a broken form has no id, and files stay in memory
	return r.PostForm.Get(name)
}

// jsonField returns a string's value or a number's exact text, and otherwise "".
func jsonField(body []byte, path string) string {
	value := json.RawMessage(body)
	for name := range strings.SplitSeq(path, ".") {
		value = jsonChild(value, name)
	}
	var text string
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	var number json.Number
	_ = json.Unmarshal(value, &number) // anything else leaves it empty
	return number.String()
}

// jsonChild returns an object's member or an array's element, or nil.
func jsonChild(parent json.RawMessage, name string) json.RawMessage {
	var members map[string]json.RawMessage // not a struct, which would ignore letter case
	if json.Unmarshal(parent, &members) == nil {
		return members[name]
	}
	var elements []json.RawMessage
	if i, err := strconv.Atoi(name); err == nil && json.Unmarshal(parent, &elements) == nil && 0 <= i && i < len(elements) {
		return elements[i]
	}
	return nil
}
