package value

import (
	"fmt"
	"reflect"
	"strings"
)

// A Selection picks fields of a struct, through any pointers. Nil picks the whole
// value, whatever its type.
type Selection struct {
	exclude bool
	named   map[string]*Selection // nil for a field that is named whole
}

// Select resolves dotted paths of Go field names in t.
func Select(t reflect.Type, paths []string, exclude bool) (*Selection, error) {
	root := &Selection{exclude: exclude, named: map[string]*Selection{}}
	for _, path := range paths {
		names, err := resolve(t, path, exclude)
		if err != nil {
			return nil, err
		}
		root.add(names)
	}
	return root, nil
}

// resolve spells out a path, with the embedded fields that it passes through.
func resolve(t reflect.Type, path string, exclude bool) (names []string, err error) {
	where := rootName(t)
	for name := range strings.SplitSeq(path, ".") {
		if !HasFields(t) {
			return nil, fmt.Errorf("%q: %s is a %v, which has no fields to pick", path, where, t)
		}
		t = pointee(t)
		if exclude && implements[keyed](t) && embedded[keyed](t) == "" {
			return nil, fmt.Errorf("%q: %s has an IdempotencyKey, which excluding a field would set aside", path, where)
		}
		f, found := t.FieldByName(name)
		if !found || name == "_" {
			return nil, fmt.Errorf("%q: %s has no field %q; its fields are: %s", path, where, name, fieldNames(t))
		}
		for _, i := range f.Index {
			f := pointee(t).Field(i)
			t, names = f.Type, append(names, f.Name)
		}
		where += "." + name
	}
	return names, nil
}

// HasFields reports whether t is a struct whose fields can be picked, or points to one.
func HasFields(t reflect.Type) bool {
	t = pointee(t)
	return t.Kind() == reflect.Struct && standardText(t) == nil
}

func pointee(t reflect.Type) reflect.Type {
	for range maxDepth { // "type P *P" has no end
		if t.Kind() != reflect.Pointer {
			break
		}
		t = t.Elem()
	}
	return t
}

func fieldNames(t reflect.Type) string {
	var names []string
	for _, f := range reflect.VisibleFields(t) {
		if f.Name != "_" && (f.IsExported() || (len(f.Index) == 1 && !isMessage(t))) {
			names = append(names, f.Name)
		}
	}
	return strings.Join(names, ", ")
}

func (s *Selection) add(names []string) {
	inner, named := s.named[names[0]]
	switch {
	case len(names) == 1:
		s.named[names[0]] = nil
	case inner != nil:
		inner.add(names[1:])
	case !named:
		s.named[names[0]] = &Selection{exclude: s.exclude, named: map[string]*Selection{}}
		s.add(names)
	}
}

// field reports whether a field is picked, and which parts of it.
func (s *Selection) field(name string) (inner *Selection, picked bool) {
	if s == nil {
		return nil, true
	}
	inner, named := s.named[name]
	return inner, inner != nil || named != s.exclude
}

// Rest returns the selection of what s leaves out.
func (s *Selection) Rest() *Selection {
	if s == nil {
		return nil
	}
	rest := &Selection{exclude: !s.exclude, named: map[string]*Selection{}}
	for name, inner := range s.named {
		rest.named[name] = inner.Rest()
	}
	return rest
}

// Parts returns the picked fields of an addressable value, in the order of their
// declaration. Those behind a nil pointer are zero.
func (s *Selection) Parts(v reflect.Value) (parts []any) {
	if s == nil {
		return []any{v.Interface()}
	}
	for v.Kind() == reflect.Pointer {
		if v.IsNil() {
			v = reflect.New(v.Type().Elem())
		}
		v = v.Elem()
	}
	for f := range v.Type().Fields() {
		if inner, picked := s.field(f.Name); picked && f.Name != "_" {
			parts = append(parts, inner.Parts(field(v, f.Index[0]))...)
		}
	}
	return parts
}
