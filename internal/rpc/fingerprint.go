package rpc

// A request's digest, format 1, is the SHA-256 of "onceward rpc 1", the method, and
// the message in a canonical wire form. The binding of package caller follows it.
//
// In that form, fields are in order of number, map entries in order of their bytes,
// and repeated numbers are packed. A field that is not set is left out, and so is the
// key's. A field that the schema lacks takes its place by number, as it was sent, so
// servers with an older and a newer schema agree unless its bytes were not canonical.
//
// The library's deterministic form will not do, since it may change between releases.

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/onceward/onceward/internal/wire"
)

// maxDepth bounds the work, since each level copies those beneath it. Other
// languages' parsers stop at the same depth.
const maxDepth = 100

// digestOf reports false for a message that is nested too deeply.
func digestOf(method string, m proto.Message, keyFieldName string) (digest [sha256.Size]byte, ok bool) {
	var c canonicalizer
	b := wire.AppendString([]byte("onceward rpc 1"), method)
	b = c.appendMessage(b, m.ProtoReflect(), keyField(m.ProtoReflect(), keyFieldName))
	return sha256.Sum256(b), !c.tooDeep
}

type canonicalizer struct {
	depth   int
	tooDeep bool
}

// A part is a field that is set, or one occurrence of an unknown field.
type part struct {
	number protowire.Number
	field  protoreflect.FieldDescriptor
	value  protoreflect.Value
	raw    []byte // if field is nil
}

func (c *canonicalizer) appendMessage(b []byte, m protoreflect.Message, leftOut protoreflect.FieldDescriptor) []byte {
	c.depth++
	defer func() { c.depth-- }()
	c.tooDeep = c.tooDeep || c.depth > maxDepth
	if c.tooDeep {
		return b
	}
	parts := unknownParts(m.GetUnknown())
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		if field == leftOut {
			return true
		}
		if field.FullName() == "google.protobuf.Any.value" {
			value = c.packedValue(m, value)
		}
		parts = append(parts, part{number: field.Number(), field: field, value: value})
		return true
	})
	slices.SortStableFunc(parts, func(a, b part) int { return cmp.Compare(a.number, b.number) })
	for _, p := range parts {
		switch {
		case p.field == nil:
			b = append(b, p.raw...)
		case p.field.IsMap():
			b = c.appendMap(b, p.field, p.value.Map())
		case p.field.IsList():
			b = c.appendList(b, p.field, p.value.List())
		default:
			b = c.appendField(b, p.field, p.value)
		}
	}
	return b
}

func unknownParts(raw []byte) (parts []part) {
	for len(raw) > 0 {
		number, kind, size := protowire.ConsumeField(raw)
		if size < 0 { // only a message that was not parsed can have such bytes
			return append(parts, part{raw: raw})
		}
		field := raw[:size]
		// Generated messages shorten a tag that is padded, and dynamic ones do not.
		if _, _, tagSize := protowire.ConsumeTag(field); tagSize > protowire.SizeTag(number) {
			field = append(protowire.AppendTag(nil, number, kind), field[tagSize:]...)
		}
		parts, raw = append(parts, part{number: number, raw: field}), raw[size:]
	}
	return parts
}

// packedValue returns the bytes of an Any: in canonical form if its type is known.
func (c *canonicalizer) packedValue(packed protoreflect.Message, value protoreflect.Value) protoreflect.Value {
	url := packed.Get(packed.Descriptor().Fields().ByName("type_url")).String()
	kind, err := protoregistry.GlobalTypes.FindMessageByURL(url)
	if err != nil {
		return value
	}
	inner := kind.New()
	if proto.Unmarshal(value.Bytes(), inner.Interface()) != nil {
		return value
	}
	return protoreflect.ValueOfBytes(c.appendMessage(nil, inner, nil))
}

func (c *canonicalizer) appendMap(b []byte, field protoreflect.FieldDescriptor, m protoreflect.Map) []byte {
	entries := make([][]byte, 0, m.Len())
	m.Range(func(key protoreflect.MapKey, value protoreflect.Value) bool {
		entries = append(entries, c.appendField(c.appendField(nil, field.MapKey(), key.Value()), field.MapValue(), value))
		return true
	})
	slices.SortFunc(entries, bytes.Compare)
	for _, entry := range entries {
		b = protowire.AppendBytes(protowire.AppendTag(b, field.Number(), protowire.BytesType), entry)
	}
	return b
}

func (c *canonicalizer) appendList(b []byte, field protoreflect.FieldDescriptor, list protoreflect.List) []byte {
	if wireType(field.Kind()) == protowire.BytesType {
		for i := range list.Len() {
			b = c.appendField(b, field, list.Get(i))
		}
		return b
	}
	var packed []byte
	for i := range list.Len() {
		packed = c.appendValue(packed, field.Kind(), list.Get(i))
	}
	return protowire.AppendBytes(protowire.AppendTag(b, field.Number(), protowire.BytesType), packed)
}

func (c *canonicalizer) appendField(b []byte, field protoreflect.FieldDescriptor, value protoreflect.Value) []byte {
	return c.appendValue(protowire.AppendTag(b, field.Number(), wireType(field.Kind())), field.Kind(), value)
}

// wireType takes a group for the message that it means.
func wireType(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind, protoreflect.GroupKind:
		return protowire.BytesType
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		return protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		return protowire.Fixed64Type
	default:
		return protowire.VarintType
	}
}

// The one NaN of each size that stands for all.
const nan32, nan64 = 0x7fc00000, 0x7ff8000000000000

func (c *canonicalizer) appendValue(b []byte, kind protoreflect.Kind, v protoreflect.Value) []byte {
	switch kind {
	case protoreflect.StringKind:
		return protowire.AppendString(b, v.String())
	case protoreflect.BytesKind:
		return protowire.AppendBytes(b, v.Bytes())
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return protowire.AppendBytes(b, c.appendMessage(nil, v.Message(), nil))
	case protoreflect.BoolKind:
		return protowire.AppendVarint(b, protowire.EncodeBool(v.Bool()))
	case protoreflect.EnumKind:
		return protowire.AppendVarint(b, uint64(v.Enum()))
	case protoreflect.Int32Kind, protoreflect.Int64Kind:
		return protowire.AppendVarint(b, uint64(v.Int()))
	case protoreflect.Sint32Kind, protoreflect.Sint64Kind:
		return protowire.AppendVarint(b, protowire.EncodeZigZag(v.Int()))
	case protoreflect.Fixed32Kind:
		return protowire.AppendFixed32(b, uint32(v.Uint()))
	case protoreflect.Sfixed32Kind:
		return protowire.AppendFixed32(b, uint32(v.Int()))
	case protoreflect.Fixed64Kind:
		return protowire.AppendFixed64(b, v.Uint())
	case protoreflect.Sfixed64Kind:
		return protowire.AppendFixed64(b, uint64(v.Int()))
	case protoreflect.FloatKind:
		if math.IsNaN(v.Float()) {
			return protowire.AppendFixed32(b, nan32)
		}
		return protowire.AppendFixed32(b, math.Float32bits(float32(v.Float())))
	case protoreflect.DoubleKind:
		if math.IsNaN(v.Float()) {
			return protowire.AppendFixed64(b, nan64)
		}
		return protowire.AppendFixed64(b, math.Float64bits(v.Float()))
	default:
		return protowire.AppendVarint(b, v.Uint())
	}
}
