package onceconnect

import (
	"context"
	"errors"
	"net/http"
	"os"
	"strings"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/onceward/onceward/internal/rpc"
	"github.com/onceward/onceward/internal/rpcreply"
)

const binarySuffix = "-bin"

func requestOf(req connect.AnyRequest) rpc.Request {
	schema, _ := req.Spec().Schema.(protoreflect.MethodDescriptor)
	r := rpc.Request{Method: req.Spec().Procedure, Schema: schema, Message: req.Any(), Header: rpc.Metadata{}}
	readHeaders(r.Header, req.Header())
	return r
}

// readHeaders adds h to md. A binary value that is not base64 is taken as its own bytes.
func readHeaders(md rpc.Metadata, h http.Header) {
	for name, values := range h {
		name = strings.ToLower(name)
		for _, value := range values {
			if strings.HasSuffix(name, binarySuffix) {
				raw, err := connect.DecodeBinaryHeader(value)
				if err == nil {
					value = string(raw)
				}
			}
			md[name] = append(md[name], value)
		}
	}
}

func writeHeaders(h http.Header, md rpc.Metadata) {
	for name, values := range md {
		for _, value := range values {
			if strings.HasSuffix(name, binarySuffix) {
				value = connect.EncodeBinaryHeader([]byte(value))
			}
			h.Add(name, value)
		}
	}
}

// statusOf returns what Connect would send for err.
func statusOf(err error) rpc.Status {
	failure, _ := errors.AsType[*connect.Error](err)
	switch {
	case failure != nil:
	case errors.Is(err, context.Canceled):
		return rpc.Status{Code: rpcreply.Canceled, Text: err.Error()}
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		return rpc.Status{Code: rpcreply.DeadlineExceeded, Text: err.Error()}
	default:
		return rpc.Status{Code: rpcreply.Unknown, Text: err.Error()}
	}
	status := rpc.Status{Code: rpcreply.Code(failure.Code()), Text: failure.Message()}
	for _, detail := range failure.Details() {
		status.Details = append(status.Details, rpcreply.Message{Type: detail.Type(), Value: detail.Bytes()})
	}
	return status
}

func metaOf(err error) http.Header {
	failure, _ := errors.AsType[*connect.Error](err)
	if failure == nil {
		return nil
	}
	return new(*failure).Meta() // Meta writes to its error, which may be a shared variable
}

// errorOf returns the error for a status. It wraps the handler's, if there is one.
func errorOf(status rpc.Status, handlers error) error {
	err := connect.NewError(connect.Code(status.Code), &cause{status.Text, handlers})
	for _, d := range status.Details {
		detail, _ := connect.NewErrorDetail(&anypb.Any{TypeUrl: "type.googleapis.com/" + d.Type, Value: d.Value}) // an Any is taken as it is
		err.AddDetail(detail)
	}
	return err
}

type cause struct {
	text    string
	wrapped error
}

func (c *cause) Error() string { return c.text }
func (c *cause) Unwrap() error { return c.wrapped }
