package value

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"
)

var plainTypes sync.Map // reflect.Type to bool

// SurvivesJSON reports whether a value is so simple that it must come back whole
// from data, its JSON, with no need to try.
func SurvivesJSON(t reflect.Type, data []byte) bool {
	plain, ok := plainTypes.Load(t)
	if !ok {
		plain, _ = plainTypes.LoadOrStore(t, isPlain(t, 0))
	}
	// Broken text is the one thing that a plain type can lose, and it leaves this mark.
	return plain.(bool) && !bytes.Contains(data, []byte(`\ufffd`)) && !bytes.Contains(data, []byte(string(utf8.RuneError))) && utf8.Valid(data)
}

// isPlain accepts numbers, text, and shallow lists and structs of them.
func isPlain(t reflect.Type, depth int) bool {
	if depth > 4 || t == reflect.TypeFor[json.Number]() ||
		implements[json.Marshaler](t) || implements[json.Unmarshaler](t) ||
		implements[encoding.TextMarshaler](t) || implements[encoding.TextUnmarshaler](t) {
		return false
	}
	switch k := t.Kind(); k {
	case reflect.Slice, reflect.Array:
		return isPlain(t.Elem(), depth+1)
	case reflect.Pointer:
		return t.Elem().Kind() == reflect.Struct && isPlain(t.Elem(), depth+1)
	case reflect.Struct:
		return hasPlainFields(t, depth)
	default:
		return k == reflect.String || (k >= reflect.Bool && k <= reflect.Float64)
	}
}

var plainTag = regexp.MustCompile(`^(\w*)(,omitempty)?$`)

func hasPlainFields(t reflect.Type, depth int) bool {
	names := map[string]bool{} // JSON drops fields whose names clash
	for f := range t.Fields() {
		tag := plainTag.FindStringSubmatch(f.Tag.Get("json"))
		if tag == nil || !f.IsExported() || f.Anonymous || !isPlain(f.Type, depth+1) {
			return false
		}
		names[strings.ToLower(cmp.Or(tag[1], f.Name))] = true
	}
	return len(names) == t.NumField()
}
