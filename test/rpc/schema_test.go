package rpc_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/onceward/onceward/test/rpc/shoppb"
)

// laterOrder is Order as a later release of the shop has it, with two more fields.
func laterOrder() protoreflect.MessageDescriptor {
	file := protodesc.ToFileDescriptorProto(shoppb.File_shop_proto)
	order := file.GetMessageType()[0]
	text, repeated := descriptorpb.FieldDescriptorProto_TYPE_STRING, descriptorpb.FieldDescriptorProto_LABEL_REPEATED
	order.Field = append([]*descriptorpb.FieldDescriptorProto{
		{Name: new("coupon"), Number: new(int32(4)), Type: &text},
		{Name: new("extras"), Number: new(int32(5)), Type: &text, Label: &repeated},
	}, order.Field...)
	return must(protodesc.NewFile(file, nil)).Messages().ByName("Order")
}

// handleAny is handle for an Order of any release.
func (s *shop) handleAny(ctx context.Context, m proto.Message) (*shoppb.Receipt, error) {
	order := new(shoppb.Order)
	must(0, proto.Unmarshal(must(proto.Marshal(m)), order))
	return s.handle(ctx, order)
}

func TestAFieldAddedAndLeftUnsetIsTheSameRequest(t *testing.T) {
	eachLibrary(t, func(t *testing.T, s *shop) {
		s.open(options{})
		later := newShop(t, s.library)
		later.store, later.order = s.store, laterOrder()
		later.open(options{})

		s.wantReceipt(s.create(lamp("before")), 1, false)
		later.wantReceipt(later.create(lamp("before")), 1, true)
		later.wantRuns(0)
		later.wantReceipt(later.create(lamp("after")), 1, false)
		s.wantReceipt(s.create(lamp("after")), 1, true)
	})
}

func TestARetryMayReachTheOtherLibrary(t *testing.T) {
	eachLibrary(t, func(t *testing.T, s *shop) {
		s.work = failFirst(s.fail(soldOut))
		s.open(options{})
		s.create(lamp("declined"))
		s.create(lamp("sold"))
		for _, l := range libraries {
			other := newShop(t, l)
			other.store = s.store
			other.open(options{})
			other.wantStatus(other.create(lamp("declined")), soldOut, true)
			other.wantReceipt(other.create(lamp("sold")), 2, true)
		}
	})
}

func TestJSONIsReadByItsMeaning(t *testing.T) {
	s := newShop(t, libraries["connect-json"])
	s.open(options{})
	for _, body := range []string{
		`{"requestId": "k", "labels": {"a": "1", "b": "2"}}`,
		`{"labels":{"b":"2","a":"1"},"item":"","request_id":"k"}`,
	} {
		res := must(http.Post("http://"+s.addr+create, "application/json", strings.NewReader(body)))
		if got := string(must(io.ReadAll(res.Body))); strings.ReplaceAll(got, " ", "") != `{"number":1}` {
			t.Errorf("%s got %s; want the first receipt", body, got)
		}
		res.Body.Close()
	}
}
