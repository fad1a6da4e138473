package value

// Generated protobuf messages are recognised by their fields, so that this
// package needs no protobuf library.

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

func isMessage(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	for f := range t.Fields() {
		if f.Name == "XXX_sizecache" ||
			(f.Type.Name() == "MessageState" && strings.HasPrefix(f.Type.PkgPath(), "google.golang.org/protobuf/")) {
			return true
		}
	}
	return false
}

// isMessageState reports whether f is bookkeeping that marshalling changes.
func isMessageState(f reflect.StructField) bool {
	return slices.Contains([]string{"state", "sizeCache", "XXX_sizecache", "XXX_raceDetectHookData"}, f.Name)
}

// messageField returns the way to compile one field of a message.
func (c *compiler) messageField(f reflect.StructField) func(reflect.Type, *Selection, string) (encoder, error) {
	return func(t reflect.Type, sel *Selection, path string) (encoder, error) {
		if slices.Contains([]string{"extensionFields", "XXX_InternalExtensions", "XXX_lazyUnmarshalInfo"}, f.Name) {
			// These are decoded on first use, so their fields do not show their value.
			return emptyIsZero(zeroOr(func(*buffer, reflect.Value) {
				panic(abort{fmt.Errorf("%s: extensions and lazy fields have no canonical form: use a HashFunc", path)})
			})), nil
		}
		encode, err := c.selected(t, sel, path)
		if hasPresence(f) {
			return encode, err
		}
		return emptyIsZero(encode), err
	}
}

// hasPresence reports whether f is a bytes field in which empty is not unset.
func hasPresence(f reflect.StructField) bool {
	tag := strings.Split(f.Tag.Get("protobuf"), ",")
	return f.Type == reflect.TypeFor[[]byte]() && len(tag) > 1 && (slices.Contains(tag, "oneof") || !slices.Contains(tag, "proto3"))
}

func emptyIsZero(encode encoder) encoder {
	return func(b *buffer, v reflect.Value) {
		if (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0 {
			b.tag(tagZero)
		} else {
			encode(b, v)
		}
	}
}
