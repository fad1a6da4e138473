package rpc

import (
	"bytes"
	"math"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func digest(t *testing.T, m proto.Message) [32]byte {
	t.Helper()
	sum, ok := digestOf("/s/M", m, "")
	if !ok {
		t.Fatal("it is too deep")
	}
	return sum
}

// scalars returns a message type with a single and a repeated field of each scalar kind.
func scalars() protoreflect.MessageDescriptor {
	message := &descriptorpb.DescriptorProto{Name: new("Scalars")}
	for kind := range descriptorpb.FieldDescriptorProto_Type(19) {
		switch protoreflect.Kind(kind) {
		case 0, protoreflect.GroupKind, protoreflect.MessageKind, protoreflect.EnumKind:
			continue
		}
		message.Field = append(message.Field,
			&descriptorpb.FieldDescriptorProto{Name: new("one_" + kind.String()), Number: new(int32(kind)), Type: new(kind)},
			&descriptorpb.FieldDescriptorProto{
				Name: new("many_" + kind.String()), Number: new(100 + int32(kind)), Type: new(kind),
				Label: descriptorpb.FieldDescriptorProto_LABEL_REPEATED.Enum(),
			})
	}
	file := &descriptorpb.FileDescriptorProto{Name: new("s.proto"), Syntax: new("proto3"), MessageType: []*descriptorpb.DescriptorProto{message}}
	return must(protodesc.NewFile(file, nil)).Messages().Get(0)
}

// FuzzCanonicalForm wants the form to mean the message, so that no two messages share one,
// and a server that lacks the fields to find the same one.
func FuzzCanonicalForm(f *testing.F) {
	schema := scalars()
	for number := range protowire.Number(119) {
		f.Add(protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), math.MaxUint64-4))
		f.Add(protowire.AppendFixed32(protowire.AppendTag(nil, number, protowire.Fixed32Type), 0x80000001))
		f.Add(protowire.AppendFixed64(protowire.AppendTag(nil, number, protowire.Fixed64Type), 1<<63|1))
		f.Add(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), "abcdefgh"))
	}
	f.Add([]byte("\x91\x0012345678")) // a padded tag
	f.Fuzz(func(t *testing.T, data []byte) {
		m, again, older := dynamicpb.NewMessage(schema), dynamicpb.NewMessage(schema), &emptypb.Empty{}
		if proto.Unmarshal(data, m) != nil || proto.Unmarshal(data, older) != nil {
			return
		}
		meant := dynamicpb.NewMessage(schema) // proto.Equal counts the padding of an unknown tag, which older has dropped
		if err := proto.Unmarshal(older.ProtoReflect().GetUnknown(), meant); err != nil {
			t.Fatal(err)
		}
		form := new(canonicalizer).appendMessage(nil, m, nil)
		if err := proto.Unmarshal(form, again); err != nil || !proto.Equal(meant, again) {
			t.Fatalf("%v came back as %v, %v", m, again, err)
		}
		if err := proto.Unmarshal(form, older); err != nil || digest(t, older) != digest(t, m) {
			t.Errorf("%v is another request where its fields are unknown: %v", m, err)
		}
	})
}

func TestAMapInAnAnyCountsByMeaning(t *testing.T) {
	entry := func(name string, n int) []byte {
		return must(proto.Marshal(must(structpb.NewStruct(map[string]any{name: n}))))
	}
	packed := func(entries ...[]byte) [32]byte {
		return digest(t, &anypb.Any{TypeUrl: "type.googleapis.com/google.protobuf.Struct", Value: bytes.Join(entries, nil)})
	}
	first := packed(entry("a", 1), entry("b", 2), entry("c", 3))
	for range 20 {
		if packed(entry("c", 3), entry("b", 2), entry("a", 1)) != first {
			t.Fatal("the order of entries counts")
		}
	}
	if packed(entry("a", 2), entry("b", 1), entry("c", 3)) == first {
		t.Error("the values do not count")
	}
}

func TestEveryNaNIsOne(t *testing.T) {
	if digest(t, wrapperspb.Double(math.NaN())) != digest(t, wrapperspb.Double(math.Float64frombits(nan64))) {
		t.Error("a NaN's bits count")
	}
}

func TestDepthIsLimited(t *testing.T) {
	m := &descriptorpb.DescriptorProto{}
	for depth := 1; depth <= maxDepth+1; depth++ {
		if _, ok := digestOf("/s/M", m, ""); ok != (depth <= maxDepth) {
			t.Errorf("%d levels are taken: %t", depth, ok)
		}
		m = &descriptorpb.DescriptorProto{NestedType: []*descriptorpb.DescriptorProto{m}}
	}
}
