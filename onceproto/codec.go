// Package onceproto stores results that are protobuf messages, which JSON cannot
// bring back whole.
package onceproto

import (
	"fmt"
	"reflect"

	"google.golang.org/protobuf/proto"
)

// A message is stored as this byte and then its wire form. Nil is stored as no bytes.
const version = 1

// Codec is an [onceward.Codec] for results that are pointers to generated
// messages. It keeps oneofs and unknown fields, and tells nil from an empty message.
type Codec struct{}

// Marshal encodes v, which must be a [proto.Message].
func (Codec) Marshal(v any) ([]byte, error) {
	m, ok := v.(proto.Message)
	if !ok {
		return nil, fmt.Errorf("onceproto: %T is not a protobuf message", v)
	}
	if !m.ProtoReflect().IsValid() {
		return nil, nil
	}
	return proto.MarshalOptions{}.MarshalAppend([]byte{version}, m)
}

// Unmarshal decodes data into a new message. v points to a nil message, as a
// **pb.Receipt does, and is left alone if there is an error.
func (Codec) Unmarshal(data []byte, v any) error {
	if len(data) == 0 {
		return nil
	}
	target := reflect.ValueOf(v)
	if target.Kind() != reflect.Pointer || target.IsNil() {
		return fmt.Errorf("onceproto: cannot decode into %T, which points to nothing", v)
	}
	zero, ok := target.Elem().Interface().(proto.Message)
	if !ok {
		return fmt.Errorf("onceproto: %v is not a pointer to a generated message", target.Type().Elem())
	}
	if data[0] != version {
		return fmt.Errorf("onceproto: the stored result starts with the byte %d, so another codec or a later release wrote it", data[0])
	}
	m := zero.ProtoReflect().New().Interface()
	if err := proto.Unmarshal(data[1:], m); err != nil {
		return fmt.Errorf("onceproto: the stored result is not a %T: %w", m, err)
	}
	target.Elem().Set(reflect.ValueOf(m))
	return nil
}

// Equal compares two messages by [proto.Equal]. The Guard uses it to check that
// each new result would replay unchanged.
func (Codec) Equal(original, decoded any) bool {
	a, _ := original.(proto.Message)
	b, _ := decoded.(proto.Message)
	return proto.Equal(a, b)
}
