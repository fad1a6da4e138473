package redisstore

import (
	"net/url"
	"strings"

	"github.com/onceward/onceward"
)

// redisKey joins prefix, name and key. Escaping leaves no colon, hash tag or
// glob character in the last two, and goes byte by byte, so it keeps prefixes.
func (c *config) redisKey(name, key string) string {
	return c.prefix + url.QueryEscape(name) + ":" + url.QueryEscape(key)
}

// splitKey undoes redisKey. It turns down any key that redisKey cannot have
// made, such as that of a store with a longer prefix.
func (c *config) splitKey(redisKey string) (name, key string, ok bool) {
	name, key, _ = strings.Cut(strings.TrimPrefix(redisKey, c.prefix), ":")
	name, _ = url.QueryUnescape(name) // empty if malformed
	key, _ = url.QueryUnescape(key)
	return name, key, name != "" && key != "" && c.redisKey(name, key) == redisKey
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

// pattern is the glob for the keys that q selects.
func (c *config) pattern(q onceward.Query) string {
	name := "*"
	if q.Name != "" {
		name = url.QueryEscape(q.Name)
	}
	pattern := globEscaper.Replace(c.prefix) + name + ":" + url.QueryEscape(q.KeyPrefix)
	if q.WholeKey {
		return pattern
	}
	return pattern + "*"
}
