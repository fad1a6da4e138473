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
	"github.com/onceward/onceward/internal/caller"
	"github.com/onceward/onceward/internal/signature"
)

// A Source says where a request's id is: a [Webhook]'s delivery id, or the key of [KeyFrom].
type Source struct {
	kind  sourceKind
	name  string
	parts []Source

	verifier func(publicURL string) (*signature.Verifier, error) // for inSender
}

type sourceKind int

const (
	inHeader sourceKind = iota
	inJSON
	inForm
	inQuery
	inScope
	inParts
	inSender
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

func (s Source) hasScope() bool {
	return s.kind == inScope || slices.ContainsFunc(s.parts, Source.hasScope)
}

func (s Source) check(hasScope bool) error {
	leaves := s.leaves()
	if !slices.ContainsFunc(leaves, func(part Source) bool { return part.kind != inScope }) {
		return errors.New("the id needs a part that comes from the delivery")
	}
	for _, part := range leaves {
		switch {
		case part.kind == inHeader && !caller.IsToken(part.name):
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
		values, _ := formValues(x.r, x.body, s.name) // a broken form has no id
		if len(values) == 0 {
			return ""
		}
		return values[0]
	case inQuery:
		return x.r.URL.Query().Get(s.name)
	case inScope:
		return x.caller
	case inSender:
		return x.route.verifier.ID(x.r, x.body)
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
		values[i] = escapePart.Replace(x.read(part))
		if values[i] == "" {
			return ""
		}
	}
	return strings.Join(values, "|")
}

// formValues parses a copy of the request, so that the handler finds its own unread.
// Where outer middleware has parsed the form already, that is used.
func formValues(from *http.Request, body []byte, name string) ([]string, error) {
	if from.PostForm.Has(name) {
		return from.PostForm[name], nil
	}
	r := http.Request{Method: http.MethodPost, Header: from.Header, Body: io.NopCloser(bytes.NewReader(body))}
	formErr := r.ParseForm()
	err := r.ParseMultipartForm(int64(len(body))) // files stay in memory
	if errors.Is(err, http.ErrNotMultipart) {
		err = formErr
	}
	return r.PostForm[name], err
}

func jsonField(body []byte, path string) string { return jsonText(jsonValue(body, path)) }

// jsonValue returns nil if the body has nothing at the path.
func jsonValue(body []byte, path string) json.RawMessage {
	value := json.RawMessage(body)
	for name := range strings.SplitSeq(path, ".") {
		value = jsonChild(value, name)
	}
	return value
}

// jsonText returns a string's value or a number's exact text, and otherwise "".
func jsonText(value json.RawMessage) string {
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
