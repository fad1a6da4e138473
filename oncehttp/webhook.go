package oncehttp

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/prefix"
)

// Webhook guards deliveries under a path prefix by their id, for senders that
// retry until they get a 2xx. The prefix has keys of its own, stored under the
// middleware's name, a colon and the prefix. There is no fingerprint, only a 2xx
// is kept, and it is replayed with no body. A delivery with no id passes through
// and is logged.
//
// The handler must check the sender's signature before it answers 2xx, or anyone
// can use up an id.
func Webhook(prefix string, id Source, settings ...Setting) Option {
	hook := webhook{
		prefix: prefix,
		source: id,
		terms:  terms{ttl: 30 * 24 * time.Hour, wait: defaultWait, policy: onceward.Rerun},
	}
	for _, set := range settings {
		set(&hook.terms)
	}
	return option(func(c *config) { c.webhooks = append(c.webhooks, hook) })
}

// A Source says where a webhook's delivery id is.
type Source struct {
	header string
	field  []string
}

// FromHeader takes the id from a header, such as X-GitHub-Delivery.
func FromHeader(name string) Source { return Source{header: name} }

// FromJSON takes the id from a string or number in a JSON body. A nested field is
// named by a dotted path, such as "data.id".
func FromJSON(field string) Source { return Source{field: strings.Split(field, ".")} }

type webhook struct {
	terms
	prefix string
	source Source
}

func (h *webhook) name(middleware string) string { return middleware + ":" + prefix.Clean(h.prefix) }

func checkWebhooks(middleware string, hooks []webhook) error {
	seen := map[string]bool{}
	for _, h := range hooks {
		name := h.name(middleware)
		switch {
		case !strings.HasPrefix(h.prefix, "/"):
			return fmt.Errorf("the webhook prefix %q must start with /", h.prefix)
		case len(name) > onceward.MaxName:
			return fmt.Errorf("the webhook prefix %q and the name are over %d bytes together", h.prefix, onceward.MaxName)
		case seen[name]:
			return fmt.Errorf("the webhook prefix %q is given twice", h.prefix)
		case h.source.field == nil && !isToken(h.source.header):
			return fmt.Errorf("webhook %s: %q is not a header name", h.prefix, h.source.header)
		case slices.Contains(h.source.field, ""):
			return fmt.Errorf("webhook %s: the JSON field %q has an empty part", h.prefix, strings.Join(h.source.field, "."))
		}
		seen[name] = true
	}
	return nil
}

var errIDUnusable = errors.New("is a delivery id of over 1,024 bytes, or with control characters or broken text")

// id returns "" for a delivery that has none.
func (s *Source) id(h http.Header, body []byte) (string, error) {
	id := h.Get(s.header)
	if s.field != nil {
		id = jsonField(body, s.field)
	}
	// JSON decoding turns broken text into U+FFFD, which could merge two ids.
	unusable := func(r rune) bool { return unicode.IsControl(r) || r == unicode.ReplacementChar }
	if len(id) > onceward.MaxKey || strings.ContainsFunc(id, unusable) {
		return "", errIDUnusable
	}
	return id, nil
}

// jsonField returns a string's value or a number's exact text, and otherwise "".
func jsonField(body []byte, path []string) string {
	value := json.RawMessage(body)
	for _, name := range path {
		var members map[string]json.RawMessage // not a struct, which would ignore letter case
		if json.Unmarshal(value, &members) != nil {
			return ""
		}
		value = members[name]
	}
	var text string
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	var number json.Number
	_ = json.Unmarshal(value, &number) // anything else leaves it empty
	return number.String()
}
