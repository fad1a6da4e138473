package value

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
)

// CheckJSON returns an error that names a part of t that JSON cannot bring back.
// What depends on the value, such as the contents of an any, is left to [Compare].
func CheckJSON(t reflect.Type) error {
	path := t.String()
	if t.Kind() == reflect.Struct && t.Name() == "" {
		path = "result"
	}
	return checkJSON(t, path, map[reflect.Type]bool{})
}

func checkJSON(t reflect.Type, path string, seen map[reflect.Type]bool) error {
	if name := cmp.Or(embedded[json.Unmarshaler](t), embedded[encoding.TextUnmarshaler](t)); name != "" && t.NumField() > 1 {
		return fmt.Errorf("%s embeds %s, whose JSON form would stand for its other fields too", path, name)
	}
	if seen[t] || implements[json.Unmarshaler](t) || implements[encoding.TextUnmarshaler](t) {
		return nil
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return fmt.Errorf("%s is a %v, which JSON cannot hold", path, t)
	case reflect.Interface:
		if t.NumMethod() > 0 {
			return fmt.Errorf("%s is the interface %v, which JSON cannot decode into", path, t)
		}
	case reflect.Pointer:
		return checkJSON(t.Elem(), path, seen)
	case reflect.Slice, reflect.Array:
		return checkJSON(t.Elem(), path+"[]", seen)
	case reflect.Map:
		if k := t.Key().Kind(); k != reflect.String && (k < reflect.Int || k > reflect.Uintptr) && !implements[encoding.TextUnmarshaler](t.Key()) {
			return fmt.Errorf("%s has keys of type %v, which JSON cannot hold", path, t.Key())
		}
		return checkJSON(t.Elem(), path+"[]", seen)
	case reflect.Struct:
		return checkJSONFields(t, path, seen)
	default:
	}
	return nil
}

func checkJSONFields(t reflect.Type, path string, seen map[reflect.Type]bool) error {
	if isMessage(t) {
		return fmt.Errorf("%s is a protobuf message, which needs a protobuf codec", path)
	}
	for f := range t.Fields() {
		at := path + "." + f.Name
		switch {
		case f.Name == "_" || f.Type.Size() == 0 || (isLock(f.Type) && f.Type.Kind() == reflect.Struct):
			continue
		case !f.IsExported() && (!f.Anonymous || f.Type.Kind() != reflect.Struct):
			return fmt.Errorf("%s is unexported, so JSON would drop it", at)
		case f.Tag.Get("json") == "-":
			return fmt.Errorf(`%s is tagged json:"-", so JSON would drop it`, at)
		}
		if err := checkJSON(f.Type, at, seen); err != nil {
			return err
		}
	}
	return nil
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}
