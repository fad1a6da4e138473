package value

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"reflect"
	"slices"
	"strings"
)

// Arrives returns an error that names the first place where an event loses something
// on its way through a codec. It is [Compare], but for what a sender expects:
// unexported fields and those tagged "-" may be dropped, and a value in an interface
// may take another type, such as float64 for int, if it stands for the same JSON.
// But it must not hold something and arrive as {}, as most errors would.
func Arrives[T any](posted, decoded T) error {
	w := walker{event: true}
	if w.equal(reflect.ValueOf(&posted).Elem(), reflect.ValueOf(&decoded).Elem(), 0) {
		return nil
	}
	return fmt.Errorf("%v%s would arrive changed%s", reflect.TypeFor[T](), w.where(), w.detail)
}

// staysBehind reports whether nobody expects a codec to carry f.
func staysBehind(f reflect.StructField) bool {
	kind := f.Type.Kind()
	hidden := !f.IsExported() && (!f.Anonymous || kind != reflect.Struct)
	return hidden || kind == reflect.Func || kind == reflect.Chan || strings.Contains(string(f.Tag), `:"-"`)
}

// encodesItself reports whether a codec can carry the hidden fields of t.
func encodesItself(t reflect.Type) bool {
	return implements[json.Marshaler](t) || implements[encoding.TextMarshaler](t)
}

// equivalent compares the contents of two interfaces, whose types differ.
func (w *walker) equivalent(a, b reflect.Value, depth int) bool {
	if a.Kind() == reflect.Interface {
		a = a.Elem()
	}
	if b.Kind() == reflect.Interface {
		b = b.Elem()
	}
	switch {
	case !a.IsValid() || !b.IsValid():
	case a.Type() == b.Type():
		return w.equal(addressable(a), addressable(b), depth+1)
	case encodesItself(a.Type()):
	case a.CanFloat() && b.CanFloat():
		return a.Float() == b.Float() || (a.Kind() == reflect.Float32 && float32(a.Float()) == float32(b.Float()))
	case a.Kind() == reflect.Slice && b.Kind() == reflect.Slice && a.Len() == b.Len():
		for i := range a.Len() {
			if !w.equivalent(a.Index(i), b.Index(i), depth+1) {
				return w.differsAt(fmt.Sprintf("[%d]", i))
			}
		}
		return true
	case a.Kind() == reflect.Map && b.Kind() == reflect.Map && a.Type().Key() == b.Type().Key():
		return w.equalEntries(a, b, depth+1)
	}
	if sameJSON(a, b) {
		t := emptied(a, true, depth)
		if t != nil {
			w.detail = fmt.Sprintf(", since a %v encodes as {}", t)
		}
		return t == nil
	}
	if a.IsValid() && b.IsValid() {
		w.detail = fmt.Sprintf(", from %v to %v", a.Type(), b.Type())
	}
	return false
}

// emptied returns the type of the first struct in v that is in an interface, holds
// something, and encodes as {}, or nil. boxed says that v itself is in an interface.
func emptied(v reflect.Value, boxed bool, depth int) reflect.Type {
	if !v.IsValid() || depth > maxDepth || encodesItself(v.Type()) {
		return nil
	}
	switch v.Kind() {
	case reflect.Interface, reflect.Pointer:
		return emptied(v.Elem(), boxed || v.Kind() == reflect.Interface, depth+1)
	case reflect.Slice, reflect.Array, reflect.Map:
		for _, item := range v.Seq2() {
			if t := emptied(item, false, depth+1); t != nil {
				return t
			}
		}
	case reflect.Struct:
		v = addressable(v)
		if boxed && isHollow(v) {
			return v.Type()
		}
		for i := range v.NumField() {
			if staysBehind(v.Type().Field(i)) {
				continue
			}
			if t := emptied(field(v, i), false, depth+1); t != nil {
				return t
			}
		}
	}
	return nil
}

// isHollow reports whether v encodes as {} and is not zero. An empty slice or map counts as zero.
func isHollow(v reflect.Value) bool {
	data, _ := json.Marshal(v.Interface())
	return string(data) == "{}" && !new(walker).equalFields(v, reflect.New(v.Type()).Elem(), 0)
}

// sameJSON takes the zero Value for nil.
func sameJSON(a, b reflect.Value) bool {
	posted, whole := document(a)
	decoded, _ := document(b)
	return whole && sameDocument(posted, decoded, isRounded(b))
}

// isRounded reports whether v is of the types in which a decoder puts every number into a float64.
func isRounded(v reflect.Value) bool {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if v.Kind() == reflect.Map || v.Kind() == reflect.Slice {
		for _, item := range v.Seq2() {
			if isRounded(item) {
				return true
			}
		}
	}
	return v.CanFloat()
}

// document returns the JSON of v as a tree with exact numbers. It reports false if
// there is none, or if broken text was replaced in it.
func document(v reflect.Value) (tree any, whole bool) {
	if !v.IsValid() {
		return nil, true
	}
	data, err := json.Marshal(v.Interface())
	if err != nil {
		return nil, false
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&tree)
	return tree, err == nil && !bytes.Contains(bytes.ReplaceAll(data, []byte(`\\`), nil), []byte(`\ufffd`))
}

func sameDocument(posted, decoded any, rounded bool) bool {
	switch a := posted.(type) {
	case json.Number:
		b, ok := decoded.(json.Number)
		return ok && sameNumber(string(a), string(b), rounded)
	case []any:
		b, ok := decoded.([]any)
		return ok && slices.EqualFunc(a, b, func(x, y any) bool { return sameDocument(x, y, rounded) })
	case map[string]any:
		b, ok := decoded.(map[string]any)
		return ok && maps.EqualFunc(a, b, func(x, y any) bool { return sameDocument(x, y, rounded) })
	default:
		return posted == decoded
	}
}

// sameNumber holds a rounded integer to its exact value too: a float64 can print as
// 1700000000123000000, and convert to 1700000000123000064.
func sameNumber(posted, decoded string, rounded bool) bool {
	if len(posted) < 16 && posted == decoded {
		return true
	}
	const precision = 1024
	a, _, errA := big.ParseFloat(posted, 10, precision, big.ToNearestEven)
	b, _, errB := big.ParseFloat(decoded, 10, precision, big.ToNearestEven)
	if errA != nil || errB != nil || a.Cmp(b) != 0 {
		return false
	}
	_, accuracy := a.Float64()
	return !rounded || accuracy == big.Exact || strings.ContainsAny(posted, ".eE")
}
