package oncehttp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/onceward/onceward/internal/caller"
	"github.com/onceward/onceward/internal/problem"
)

// KeyFrom says where a request's key is, in place of [Header]. A request that has
// none of the source's parts has no key, and one that has only some gets 400.
//
// If a part is in the body, every request with a guarded method is read to look for
// it. A body that could hide a key is refused: one that is over [MaxBody], is
// compressed, or names the field and cannot be parsed.
func KeyFrom(source Source) Option {
	return option(func(c *config) {
		c.keySource = &keySource{source, source.leaves()}
	})
}

// A keySource is the Source that was given to KeyFrom.
type keySource struct {
	source Source
	parts  []Source
}

func (k *keySource) check() error {
	switch {
	case len(k.parts) == 0:
		return errors.New("the key's source has no parts")
	case len(k.source.senders()) > 0:
		return errors.New("a sender is a source only for Webhook, which checks its signature")
	case slices.ContainsFunc(k.parts, func(part Source) bool {
		return part.kind == inScope || (part.kind == inHeader && strings.EqualFold(part.name, "Host"))
	}):
		return errors.New("neither the scope nor the host can be a part of the key: a scope keeps callers apart by itself")
	}
	if err := k.source.check(false); err != nil {
		return fmt.Errorf("the key's source: %w", err)
	}
	return nil
}

// needsBody is false for a nil keySource.
func (k *keySource) needsBody() bool {
	return k != nil && slices.ContainsFunc(k.parts, func(part Source) bool { return part.kind == inJSON || part.kind == inForm })
}

// mayHaveKey reports whether r has a key, a broken one, or a body that must be searched.
func (c *config) mayHaveKey(r *http.Request) bool {
	if c.keySource == nil {
		return len(r.Header[c.header]) > 0
	}
	return c.keySource.needsBody() || slices.ContainsFunc(c.keySource.parts, func(part Source) bool {
		value, err := part.keyPart(r, nil)
		return value != "" || err != nil
	})
}

// readKey returns "" for a request that has no key, and need not have one.
func (c *config) readKey(r *http.Request, body []byte) (string, *problem.Problem) {
	if c.keySource == nil {
		switch key, err := caller.ParseKeys(r.Header[c.header]); {
		case err != nil:
			return "", new(problem.KeyInvalid(err.Error()))
		case key == "":
			return "", new(problem.KeyMissing(c.header))
		default:
			return key, nil
		}
	}
	var values, missing []string
	for _, part := range c.keySource.parts {
		switch value, err := part.keyPart(r, body); {
		case err != nil:
			return "", new(problem.KeyInvalid(err.Error()))
		case value == "":
			missing = append(missing, part.describe())
		case len(c.keySource.parts) == 1:
			return value, nil
		default:
			values = append(values, escapePart.Replace(value))
		}
	}
	switch key := strings.Join(values, "|"); {
	case len(missing) > 0 && (key != "" || c.requireKey):
		return "", new(problem.KeyMissingFrom(strings.Join(missing, " and ")))
	case len(key) > caller.MaxKey:
		return "", new(problem.KeyInvalid(caller.ErrKeyLong.Error()))
	default:
		return key, nil
	}
}

// Each completes the sentence "The idempotency key …".
var (
	errKeyCompressed = errors.New("cannot be looked for in a compressed body")
	errKeyUnparsed   = errors.New("cannot be read from a malformed body or query")
	errKeyType       = errors.New("is neither a string nor a number")
)

// keyPart returns "" only if the request surely lacks the part.
func (s Source) keyPart(r *http.Request, body []byte) (string, error) {
	switch {
	case s.kind == inHeader:
		return caller.ParseKeys(r.Header.Values(s.name))
	case s.kind == inQuery:
		fields, err := url.ParseQuery(r.URL.RawQuery)
		return fieldKey(fields[s.name], err != nil && strings.Contains(r.URL.RawQuery, s.name))
	case len(body) > 0 && slices.ContainsFunc(r.Header["Content-Encoding"], isCompression):
		return "", errKeyCompressed
	case s.kind == inForm:
		values, err := formValues(r, body, s.name)
		return fieldKey(values, err != nil && (bytes.Contains(body, []byte(s.name)) || bytes.Contains(body, []byte(url.QueryEscape(s.name)))))
	default:
		return jsonKey(body, s.name)
	}
}

func isCompression(coding string) bool { return coding != "" && !strings.EqualFold(coding, "identity") }

// fieldKey takes a field's values, which must agree. hidden says that the parser may have dropped one.
func fieldKey(values []string, hidden bool) (string, error) {
	switch {
	case len(values) == 0 && hidden:
		return "", errKeyUnparsed
	case len(values) == 0:
		return "", nil
	case slices.ContainsFunc(values, func(value string) bool { return value != values[0] }):
		return "", caller.ErrKeyTwice
	default:
		return values[0], caller.CheckKey(values[0])
	}
}

func jsonKey(body []byte, path string) (string, error) {
	value := jsonValue(body, path)
	if value == nil {
		// Other parsers take what this one does not, such as NaN, a byte order mark or UTF-16.
		name := `"` + path[strings.LastIndex(path, ".")+1:] + `"`
		return fieldKey(nil, !json.Valid(body) && bytes.Contains(bytes.ReplaceAll(body, []byte{0}, nil), []byte(name)))
	}
	switch key := jsonText(value); {
	case string(value) == "null":
		return "", nil
	case key == "" && value[0] != '"':
		return "", errKeyType
	default:
		return key, caller.CheckKey(key)
	}
}

// describe names a part for a client.
func (s Source) describe() string {
	kinds := map[sourceKind]string{inJSON: "JSON field", inForm: "form field", inQuery: "query parameter"}
	return "the " + s.name + " " + cmp.Or(kinds[s.kind], "header")
}
