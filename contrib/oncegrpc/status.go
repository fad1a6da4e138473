package oncegrpc

import (
	"errors"

	spb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/onceward/onceward/internal/rpc"
	"github.com/onceward/onceward/internal/rpcreply"
)

// A statusError keeps an error's marks, and gives gRPC its status unchanged. For an
// error that only wraps a status, gRPC would put "rpc error: code = …" into the text.
type statusError struct {
	error
	status *status.Status
}

func (e statusError) Unwrap() error              { return e.error }
func (e statusError) GRPCStatus() *status.Status { return e.status }

type withStatus interface {
	error
	GRPCStatus() *status.Status
}

// statusOf returns what gRPC would send for err, if err had no marks.
func statusOf(err error) *status.Status {
	if inner, ok := errors.AsType[withStatus](err); ok && inner.Error() == err.Error() {
		err = inner
	}
	if s, ok := status.FromError(err); ok {
		return s
	}
	return status.FromContextError(err)
}

func fromGRPC(s *status.Status) rpc.Status {
	converted := rpc.Status{Code: rpcreply.Code(s.Code()), Text: s.Message()}
	for _, detail := range s.Proto().GetDetails() {
		converted.Details = append(converted.Details, rpcreply.Message{Type: string(detail.MessageName()), Value: detail.GetValue()})
	}
	return converted
}

func toGRPC(s rpc.Status) *status.Status {
	converted := &spb.Status{Code: int32(s.Code), Message: s.Text}
	for _, detail := range s.Details {
		converted.Details = append(converted.Details, &anypb.Any{TypeUrl: "type.googleapis.com/" + detail.Type, Value: detail.Value})
	}
	return status.FromProto(converted)
}
