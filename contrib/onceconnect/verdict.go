package onceconnect

import (
	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/rpc"
)

// Happened is the verdict that a call in doubt took effect. Retries get the reply.
func Happened(reply proto.Message) onceward.Verdict { return rpc.Happened(reply) }

// Failed is the verdict that a call in doubt ended with an error. Retries get its
// code, message and details.
func Failed(err *connect.Error) onceward.Verdict { return rpc.Failed(statusOf(err)) }

// ParseCall returns the procedure and the client's key of an entry, if it is an RPC's.
func ParseCall(e onceward.Entry) (procedure, key string, ok bool) { return rpc.ParseCall(e) }
