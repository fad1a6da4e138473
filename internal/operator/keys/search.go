package keys

import (
	"slices"
	"strconv"
	"strings"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/oncehttp"
)

// A pass is one listing of the store. No record is wanted by two passes of a request.
type pass struct {
	query onceward.Query
	wants func(Record) bool
	exact bool
}

func (req Request) passes() []pass {
	f, trimmed := req.Filter, strings.TrimSpace(req.Text)
	if req.Text == "" {
		return []pass{{query: f.query(), wants: f.matches}}
	}
	meant := slices.Compact(append([]string{req.Text}, spellings(trimmed)...))
	meant = slices.DeleteFunc(meant, func(key string) bool { return key == "" })
	var passes []pass
	for _, key := range meant {
		passes = append(passes, f.exactly(key)...)
	}
	f.Prefix = meant[len(meant)-1]
	return append(passes, pass{query: f.query(), wants: func(r Record) bool {
		return f.matches(r) && !slices.Contains(meant, r.ClientKey)
	}})
}

// spellings returns key, and its content if it is in double quotes.
func spellings(key string) []string {
	if inner, err := strconv.Unquote(key); err == nil && key[0] == '"' && inner != "" {
		return []string{key, inner}
	}
	return []string{key}
}

// exactly returns the passes that find a client's key, kept for no caller and for any, without
// reading the keys that only start with it.
func (f Filter) exactly(key string) []pass {
	f.Prefix = key
	anyCaller := strings.TrimSuffix(oncehttp.JoinKey(key, "scope"), CallerOf("scope"))
	return []pass{{
		query: onceward.Query{Name: f.Name, KeyPrefix: key, WholeKey: true},
		wants: func(r Record) bool { return r.Key == key && r.ClientKey == key && f.matches(r) },
		exact: true,
	}, {
		query: onceward.Query{Name: f.Name, KeyPrefix: anyCaller},
		wants: func(r Record) bool { return r.ClientKey == key && f.matches(r) },
		exact: true,
	}}
}
