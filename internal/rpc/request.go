package rpc

import (
	"fmt"
	"net/textproto"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/onceward/onceward/internal/caller"
)

const (
	// KeyHeader is the metadata that holds a key.
	KeyHeader = "idempotency-key"
	// DefaultKeyField is the field that holds a key, after Google's AIP-155.
	DefaultKeyField = "request_id"
)

// A Request is one unary call.
type Request struct {
	// Method is the full name, such as "/shop.v1.Orders/Create".
	Method string
	// Schema may be nil, and is then looked up in the global registry.
	Schema  protoreflect.MethodDescriptor
	Message any
	// Header has the authority under "host".
	Header Metadata
	// Certificate is the client's, in DER.
	Certificate []byte
	// Scope may be nil. It is called only for a request that has a key.
	Scope func() string
}

// schema returns nil for a method that this program has no descriptor of.
func (r *Request) schema() protoreflect.MethodDescriptor {
	if r.Schema != nil {
		return r.Schema
	}
	name := strings.Replace(strings.TrimPrefix(r.Method, "/"), "/", ".", 1)
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	method, _ := found.(protoreflect.MethodDescriptor)
	return method
}

// hasNoEffects is false for an IDEMPOTENT method, whose late retry could undo a later call.
func (r *Request) hasNoEffects() bool {
	if strings.HasPrefix(r.Method, "/grpc.health.v1.Health/") {
		return true // its schema has no such mark, and probes send no key
	}
	method := r.schema()
	if method == nil {
		return false
	}
	options, _ := method.Options().(*descriptorpb.MethodOptions)
	return options.GetIdempotencyLevel() == descriptorpb.MethodOptions_NO_SIDE_EFFECTS
}

// keyField returns nil unless the message has a single string of that name.
func keyField(m protoreflect.Message, name string) protoreflect.FieldDescriptor {
	field := m.Descriptor().Fields().ByName(protoreflect.Name(name))
	if field == nil || field.Kind() != protoreflect.StringKind || field.IsList() {
		return nil
	}
	return field
}

// key returns "" for a request that has none. An error completes "The idempotency key …".
func (r *Request) key(fieldName string) (string, error) {
	inHeader, err := caller.ParseKeys(r.Header[KeyHeader])
	if err != nil {
		return "", err
	}
	var inField string
	if m := asProto(r.Message); m != nil {
		if field := keyField(m.ProtoReflect(), fieldName); field != nil && m.ProtoReflect().Has(field) {
			inField = m.ProtoReflect().Get(field).String()
		}
	}
	switch {
	case inField == "":
		return inHeader, nil
	case inHeader != "" && inHeader != inField:
		return "", fmt.Errorf("in the %s field differs from the one in the %s metadata", fieldName, KeyHeader)
	default:
		return inField, caller.CheckKey(inField)
	}
}

// keyPlaces names them for a client that sent no key.
func (r *Request) keyPlaces(fieldName string) string {
	places := "the " + KeyHeader + " metadata"
	if m := asProto(r.Message); m != nil && keyField(m.ProtoReflect(), fieldName) != nil {
		return "the " + fieldName + " field or " + places
	}
	return places
}

func (r *Request) sender(key string, scoped bool) caller.Caller {
	header := make(map[string][]string, len(r.Header))
	for name, values := range r.Header {
		header[textproto.CanonicalMIMEHeaderKey(name)] = values
	}
	return caller.Caller{Key: key, Scoped: scoped, Header: header, Certificate: r.Certificate}
}

// asProto returns nil for a value that is not a protobuf message.
func asProto(v any) proto.Message {
	switch m := v.(type) {
	case proto.Message:
		return m
	case protoadapt.MessageV1:
		return protoadapt.MessageV2Of(m)
	default:
		return nil
	}
}
