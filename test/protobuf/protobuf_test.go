package protobuf_test

import (
	"context"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/onceproto"
	"github.com/onceward/onceward/store/memstore"
)

type file = descriptorpb.FileDescriptorProto

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var guard = must(onceward.New(memstore.New()))

func key[M proto.Message](m M) string { return must(must(onceward.KeyFunc[M](guard, "quote"))(m)) }

func order() *structpb.Value {
	return must(structpb.NewValue(map[string]any{
		"id": 7, "paid": true, "note": nil,
		"lines": []any{map[string]any{"sku": "a", "count": 2}, "gift", []any{}},
	}))
}

// fromNewerSchema has a field that its Go type does not know.
func fromNewerSchema(n uint64) *file {
	f := new(file)
	f.ProtoReflect().SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 999, protowire.VarintType), n))
	return f
}

func checkOneKey[M proto.Message](t *testing.T, name string, a, b M) {
	t.Run(name, func(t *testing.T) {
		want := key(a)
		decoded, _ := b.ProtoReflect().New().Interface().(M)
		if err := proto.Unmarshal(must(proto.Marshal(b)), decoded); err != nil || !proto.Equal(a, b) {
			t.Fatalf("the messages are not equal: %v", err)
		}
		if key(b) != want {
			t.Error("the marshalled message has another key")
		}
		if key(decoded) != want {
			t.Error("the decoded message has another key")
		}
	})
}

func TestEqualMessagesShareAKey(t *testing.T) {
	schema := func() *file { return protodesc.ToFileDescriptorProto(structpb.File_google_protobuf_struct_proto) }
	checkOneKey(t, "maps and oneofs", order(), order())
	checkOneKey(t, "nested", schema(), schema())
	checkOneKey(t, "empty list", &file{}, &file{Dependency: []string{}})
	checkOneKey(t, "empty map", &structpb.Struct{}, &structpb.Struct{Fields: map[string]*structpb.Value{}})
	checkOneKey(t, "empty bytes", wrapperspb.Bytes(nil), wrapperspb.Bytes([]byte{}))
	checkOneKey(t, "unknown fields", fromNewerSchema(1), fromNewerSchema(1))
}

func checkAllDiffer[M proto.Message](t *testing.T, messages ...M) {
	t.Helper()
	seen := map[string]int{}
	for i, m := range messages {
		if j, ok := seen[key(m)]; ok {
			t.Errorf("%T: %d {%v} and %d {%v} share a key", m, j, messages[j], i, m)
		}
		seen[key(m)] = i
	}
}

func TestDifferentMessagesHaveDifferentKeys(t *testing.T) {
	values := []*structpb.Value{{}, order()}
	for _, v := range []any{nil, 0, 1, "", "0", false, []any{}, []any{1, 2}, []any{2, 1}, map[string]any{}, map[string]any{"a": nil}} {
		values = append(values, must(structpb.NewValue(v)))
	}
	checkAllDiffer(t, values...)
	checkAllDiffer(t, &file{}, &file{Name: new("")}, &file{Name: new("a")}, &file{Package: new("a")},
		&file{Dependency: []string{""}}, &file{Options: &descriptorpb.FileOptions{}}, fromNewerSchema(1), fromNewerSchema(2))
	checkAllDiffer(t, &descriptorpb.UninterpretedOption{}, &descriptorpb.UninterpretedOption{StringValue: []byte{}})
}

func checkReplay[M proto.Message](t *testing.T, name string, want M) {
	t.Run(name, func(t *testing.T) {
		runs := 0
		g := must(onceward.New(memstore.New()))
		fn := must(onceward.Wrap(g, "quote", func(context.Context, *structpb.Value) (M, error) {
			runs++
			return proto.CloneOf(want), nil
		}, onceward.Encoding(onceproto.Codec{})))
		for range 2 {
			if got, err := fn(t.Context(), order()); err != nil || !proto.Equal(got, want) || runs != 1 {
				t.Errorf("got {%v}, %v after %d runs; want {%v} after 1", got, err, runs, want)
			}
		}
	})
}

func TestTheCodecReplaysResultsWhole(t *testing.T) {
	checkReplay(t, "maps and oneofs", order())
	checkReplay(t, "unknown fields", fromNewerSchema(1))
	checkReplay(t, "empty", &file{})
	checkReplay(t, "nil", (*file)(nil))
}
