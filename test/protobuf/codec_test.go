package protobuf_test

import (
	"fmt"
	"reflect"

	"google.golang.org/protobuf/proto"
)

// ProtoCodec stores a message as the byte 1 and its wire form, and nil as no bytes.
type ProtoCodec struct{}

func (ProtoCodec) Marshal(v any) ([]byte, error) {
	m, ok := v.(proto.Message)
	if !ok {
		return nil, fmt.Errorf("%T is not a protobuf message", v)
	}
	if !m.ProtoReflect().IsValid() {
		return nil, nil
	}
	return proto.MarshalOptions{}.MarshalAppend([]byte{1}, m)
}

// Unmarshal is given a pointer to a nil message, such as a **pb.Receipt.
func (ProtoCodec) Unmarshal(data []byte, v any) error {
	if len(data) == 0 {
		return nil
	}
	target := reflect.ValueOf(v).Elem()
	m, ok := target.Interface().(proto.Message)
	if !ok || data[0] != 1 {
		return fmt.Errorf("not a stored protobuf %v", target.Type())
	}
	m = m.ProtoReflect().New().Interface()
	target.Set(reflect.ValueOf(m))
	return proto.Unmarshal(data[1:], m)
}

func (ProtoCodec) Equal(original, decoded any) bool {
	a, _ := original.(proto.Message)
	b, _ := decoded.(proto.Message)
	return proto.Equal(a, b)
}
