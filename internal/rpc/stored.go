package rpc

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/rpcreply"
)

func encodeMessage(v any) (rpcreply.Message, error) {
	m := asProto(v)
	if m == nil {
		return rpcreply.Message{}, fmt.Errorf("%T is not a protobuf message", v)
	}
	value, err := proto.Marshal(m)
	return rpcreply.Message{Type: string(proto.MessageName(m)), Value: value}, err
}

// store fails only in a transaction.
func (x *exchange) store(ctx context.Context, call *onceward.Call, a Answer) error {
	omit := func(why rpcreply.Omission, cause error) error {
		x.logError(ctx, "a reply is not kept for retries", cause)
		return call.Complete((&rpcreply.Reply{Method: x.request.Method, Omitted: why, Status: Status{Code: a.Status.Code}}).Encode())
	}
	tooLarge := func(size int) error {
		return omit(rpcreply.TooLarge, fmt.Errorf("it has %d bytes, and MaxResponse is %d", size, x.options.MaxResponse))
	}
	stored := rpcreply.Reply{Method: x.request.Method, Status: a.Status, Header: x.replayable(a.Header), Trailer: x.replayable(a.Trailer)}
	if a.Status.Code == rpcreply.OK {
		size := proto.Size(asProto(a.Message))
		if int64(size) > x.options.MaxResponse {
			return tooLarge(size)
		}
		// The work is done, so this wait has no limit and cannot fail. The lease is renewed meanwhile.
		leave, _ := x.storing.enter(context.Background(), size*copiesToStore, 0)
		defer leave()
		var err error
		if stored.Body, err = encodeMessage(a.Message); err != nil {
			return omit(rpcreply.Unencodable, err)
		}
	}
	result := stored.Encode()
	if int64(len(result)) > x.options.MaxResponse {
		return tooLarge(len(result))
	}
	return call.Complete(result)
}

func (x *exchange) replayable(md Metadata) Metadata {
	kept := withoutMarks(md)
	delete(kept, "date")
	if !x.options.KeepCookies {
		delete(kept, "set-cookie")
	}
	return kept
}

func (x *exchange) replay(ctx context.Context, call *onceward.Call) Answer {
	var stored *rpcreply.Reply
	result, err := call.Result()
	if err == nil {
		stored, err = rpcreply.Decode(result)
	}
	switch {
	case errors.Is(err, inside.ErrRedacted):
		return notKept(rpcreply.Redacted).answer()
	case errors.Is(err, onceward.ErrResultNotKept):
		return notKept(0).answer()
	case err != nil:
		x.logError(ctx, "the stored record cannot be read", err)
		return unreadable.answer()
	case stored.Omitted != 0:
		return notKept(stored.Omitted).answer("original_code", stored.Status.Code.String())
	}
	var message any
	if stored.Status.Code == rpcreply.OK {
		if message, err = x.decodeMessage(stored); err != nil {
			x.logError(ctx, "the stored reply does not fit the method", err)
			return unfitting.answer()
		}
	}
	stored.Trailer[ReplayedTrailer] = []string{"true"}
	return Answer{Message: message, Status: stored.Status, Header: stored.Header, Trailer: stored.Trailer}.marked(outcomeStored, false)
}

// decodeMessage prefers the generated type, which outer interceptors may expect.
func (x *exchange) decodeMessage(stored *rpcreply.Reply) (proto.Message, error) {
	body := stored.Body
	name, schema := protoreflect.FullName(body.Type), x.request.schema()
	if schema != nil {
		name = schema.Output().FullName() // which may have been renamed since
	}
	// A verdict has no method, and no compiler has checked its type. Most bytes would parse as any message.
	if stored.Method == "" && body.Type != "" && body.Type != rpcreply.JSON && body.Type != string(name) {
		return nil, fmt.Errorf("the verdict has a %s, and the method returns a %s", body.Type, name)
	}
	var m proto.Message
	switch generated, err := protoregistry.GlobalTypes.FindMessageByName(name); {
	case err == nil:
		m = generated.New().Interface()
	case schema != nil:
		m = dynamicpb.NewMessage(schema.Output())
	default:
		m = &emptypb.Empty{} // it keeps the bytes as unknown fields, and sends them on
	}
	if body.Type == rpcreply.JSON {
		return m, protojson.Unmarshal(body.Value, m)
	}
	return m, proto.Unmarshal(body.Value, m)
}
