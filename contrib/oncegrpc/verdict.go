package oncegrpc

import (
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/rpc"
)

// Happened is the verdict that a call in doubt took effect. Retries get the reply.
func Happened(reply proto.Message) onceward.Verdict { return rpc.Happened(reply) }

// Failed is the verdict that a call in doubt ended with an error. Retries get its status.
func Failed(s *status.Status) onceward.Verdict { return rpc.Failed(fromGRPC(s)) }

// ParseCall returns the full method and the client's key of an entry, if it is an RPC's.
func ParseCall(e onceward.Entry) (method, key string, ok bool) { return rpc.ParseCall(e) }
