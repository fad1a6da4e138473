package value

import "reflect"

// Nameless reports whether an addressable value gives nothing to tell it from others
// by: every field that s includes is empty or absent, or the key that it states is "".
func (s *Selection) Nameless(v reflect.Value) bool {
	if s != nil {
		return !s.exclude && s.allEmpty(v)
	}
	v = indirect(v)
	return v.IsValid() && implements[keyed](v.Type()) && isEmpty(v, 0)
}

// MayBeNameless reports whether [Selection.Nameless] can be true for a value of type t
// that differs from another such value. With every field included, it cannot.
func (s *Selection) MayBeNameless(t reflect.Type) bool {
	if s != nil {
		return !s.exclude && s.leavesOut(t)
	}
	return pointee(t).Kind() == reflect.Interface || implements[keyed](pointee(t))
}

func (s *Selection) leavesOut(t reflect.Type) bool {
	for f := range pointee(t).Fields() {
		inner, picked := s.field(f.Name)
		if !picked || (inner != nil && inner.leavesOut(f.Type)) || (inner == nil && implements[keyed](pointee(f.Type))) {
			return true
		}
	}
	return false
}

func (s *Selection) allEmpty(v reflect.Value) bool {
	if s == nil {
		return isEmpty(v, 0)
	}
	v = indirect(v)
	if !v.IsValid() {
		return true
	}
	for name, inner := range s.named {
		f, _ := v.Type().FieldByName(name)
		if !inner.allEmpty(field(v, f.Index[0])) {
			return false
		}
	}
	return true
}

// isEmpty takes any number or boolean for a value, 0 and false too. An array of
// zeros, such as a UUID that was never set, is empty.
func isEmpty(v reflect.Value, depth int) bool {
	v = indirect(v)
	if !v.IsValid() {
		return true
	}
	if implements[keyed](v.Type()) {
		return v.Addr().Interface().(keyed).IdempotencyKey() == ""
	}
	switch v.Kind() {
	case reflect.String, reflect.Slice, reflect.Map:
		return v.Len() == 0
	case reflect.Array:
		return v.IsZero()
	case reflect.Struct:
		return depth < maxWrapping && isEmptyStruct(v, depth)
	default:
		return false
	}
}

// maxWrapping is how many structs deep an empty field is looked for.
const maxWrapping = 4

func isEmptyStruct(v reflect.Value, depth int) bool {
	if implements[interface{ Sign() int }](v.Type()) {
		return false // a big or decimal number, whose zero counts like any other
	}
	if standardText(v.Type()) != nil {
		return v.IsZero()
	}
	if v.NumField() == 2 && v.Type().Field(1).Name == "Valid" && v.Field(1).Kind() == reflect.Bool { // as in sql.NullInt64
		return !v.Field(1).Bool() || isEmpty(field(v, 0), depth+1)
	}
	for i := range v.NumField() {
		if f := v.Type().Field(i); !isLock(f.Type) && (!isMessage(v.Type()) || !isMessageState(f)) && !isEmpty(field(v, i), depth+1) {
			return false
		}
	}
	return true
}

// indirect returns the addressable value behind any pointers and interfaces, or the
// zero Value if one is nil.
func indirect(v reflect.Value) reflect.Value {
	for range maxDepth {
		if v.Kind() != reflect.Pointer && v.Kind() != reflect.Interface {
			break
		}
		v = v.Elem()
		if !v.IsValid() {
			return v
		}
	}
	return addressable(v)
}
