package value

import (
	"reflect"
	"sync"
)

// equality is a type's own way to compare two of its addressable values.
type equality func(a, b reflect.Value) bool

var equalities sync.Map // reflect.Type to equality, which is nil if it has none

// ask compares with the type's own method, if it has one.
func ask(a, b reflect.Value) (same, asked bool) {
	cached, ok := equalities.Load(a.Type())
	if !ok {
		cached, _ = equalities.LoadOrStore(a.Type(), findEquality(a.Type()))
	}
	equal, _ := cached.(equality)
	return equal != nil && equal(a, b), equal != nil
}

// findEquality looks for Equal(T) bool or Cmp(T) int, on T or *T. A method that
// is promoted from an embedded field takes that field's type, and is passed over.
func findEquality(t reflect.Type) equality {
	if t.Kind() == reflect.Struct && !hasHiddenFields(t) {
		return nil // its method may compare only an id, and its fields can speak for themselves
	}
	ptr := reflect.PointerTo(t)
	// With names that are not constant, the linker would keep every method of the program.
	equal, _ := ptr.MethodByName("Equal")
	cmp, _ := ptr.MethodByName("Cmp")
	for _, want := range []struct {
		method reflect.Method
		result reflect.Kind
	}{{equal, reflect.Bool}, {cmp, reflect.Int}} {
		m := want.method
		if m.Type == nil || m.Type.NumIn() != 2 || m.Type.NumOut() != 1 || m.Type.Out(0).Kind() != want.result {
			continue
		}
		if param := m.Type.In(1); param == t || param == ptr {
			return func(a, b reflect.Value) bool {
				if param == ptr {
					b = b.Addr()
				}
				zero := m.Func.Call([]reflect.Value{a.Addr(), b})[0].IsZero()
				return zero == (want.result == reflect.Int)
			}
		}
	}
	return nil
}

func hasHiddenFields(t reflect.Type) bool {
	for f := range t.Fields() {
		if !f.IsExported() {
			return true
		}
	}
	return false
}
