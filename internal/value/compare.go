// Package value inspects arguments and results by reflection.
package value

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
)

// maxDepth stops the walk on a cycle through fields that a codec skips.
const maxDepth = 10_000

// Compare returns an error that names the first place where the values differ,
// and none of their content. It is reflect.DeepEqual, except that a nil slice or
// map equals an empty one, raw JSON is compared without its spacing, and a type
// with its own Equal or Cmp method, such as time.Time, is asked.
func Compare[T any](original, decoded T) error {
	var w walker
	if w.equal(reflect.ValueOf(&original).Elem(), reflect.ValueOf(&decoded).Elem(), 0) {
		return nil
	}
	return fmt.Errorf("%v%s would come back changed%s", reflect.TypeFor[T](), w.where(), w.detail)
}

type walker struct {
	path   []string // innermost first
	detail string
	event  bool // the rules are those of Arrives
}

func (w *walker) where() string {
	slices.Reverse(w.path)
	return strings.Join(w.path, "")
}

var rawJSON = reflect.TypeFor[json.RawMessage]()

// equal takes two addressable values of one type.
func (w *walker) equal(a, b reflect.Value, depth int) bool {
	if depth > maxDepth {
		return false
	}
	if a.Type() == rawJSON || (w.event && a.Type() == reflect.TypeFor[json.Number]()) {
		ja, _ := json.Marshal(a.Interface())
		jb, _ := json.Marshal(b.Interface())
		return bytes.Equal(ja, jb)
	}
	switch a.Kind() {
	case reflect.Pointer:
		if a.IsNil() || b.IsNil() || a.Pointer() == b.Pointer() {
			return a.Pointer() == b.Pointer()
		}
		return w.equal(a.Elem(), b.Elem(), depth+1)
	case reflect.Interface:
		if w.event {
			return w.equivalent(a, b, depth)
		}
		if a.IsNil() || b.IsNil() {
			return a.IsNil() == b.IsNil()
		}
		if ta, tb := a.Elem().Type(), b.Elem().Type(); ta != tb {
			w.detail = fmt.Sprintf(", from %v to %v", ta, tb)
			return false
		}
		return w.equal(addressable(a.Elem()), addressable(b.Elem()), depth+1)
	case reflect.Struct:
		if w.event && !encodesItself(a.Type()) { // its Equal may look at fields that stay behind
			return w.equalFields(a, b, depth+1)
		}
		if same, asked := ask(a, b); asked {
			return same
		}
		return w.equalFields(a, b, depth+1)
	case reflect.Slice, reflect.Array:
		return w.equalItems(a, b, depth+1)
	case reflect.Map:
		if w.event && a.Type().Key().Kind() == reflect.Struct { // == can tell apart two keys of one text, such as times
			return a.Len() == b.Len() && (w.equalEntries(a, b, depth+1) || sameJSON(a, b))
		}
		return w.equalEntries(a, b, depth+1)
	case reflect.Func, reflect.Chan:
		return a.IsNil() && b.IsNil()
	case reflect.Float32, reflect.Float64:
		x, y := a.Float(), b.Float()
		return x == y || (math.IsNaN(x) && math.IsNaN(y))
	default:
		return a.Equal(b)
	}
}

func (w *walker) equalFields(a, b reflect.Value, depth int) bool {
	for i := range a.NumField() {
		if w.event && staysBehind(a.Type().Field(i)) {
			continue
		}
		if !w.equal(field(a, i), field(b, i), depth) {
			return w.differsAt("." + a.Type().Field(i).Name)
		}
	}
	return true
}

func (w *walker) equalItems(a, b reflect.Value, depth int) bool {
	if a.Type().Elem().Kind() == reflect.Uint8 {
		if bytes.Equal(a.Bytes(), b.Bytes()) {
			return true
		}
		same, _ := ask(a, b) // net.IP has two forms of one address
		return same
	}
	if a.Len() != b.Len() {
		return false
	}
	for i := range a.Len() {
		if !w.equal(a.Index(i), b.Index(i), depth) {
			return w.differsAt(fmt.Sprintf("[%d]", i))
		}
	}
	return true
}

func (w *walker) equalEntries(a, b reflect.Value, depth int) bool {
	if a.Len() != b.Len() {
		return false
	}
	for key, va := range a.Seq2() {
		vb := b.MapIndex(key)
		if !vb.IsValid() || !w.equalValues(va, vb, depth) {
			return w.differsAt("[…]")
		}
	}
	return true
}

func (w *walker) equalValues(a, b reflect.Value, depth int) bool {
	if w.event {
		return w.equivalent(a, b, depth)
	}
	return w.equal(addressable(a), addressable(b), depth)
}

func (w *walker) differsAt(step string) bool {
	if len(w.path) < 32 {
		w.path = append(w.path, step)
	}
	return false
}
