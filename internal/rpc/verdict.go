package rpc

import (
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/caller"
	"github.com/onceward/onceward/internal/rpcreply"
)

// Happened returns the verdict that a call took effect, with the reply that retries get.
func Happened(reply proto.Message) onceward.Verdict {
	var stored rpcreply.Reply
	var err error
	stored.Body, err = encodeMessage(reply)
	if err != nil || !reply.ProtoReflect().IsValid() { // nil would pass for an empty reply
		stored.Omitted = rpcreply.Unencodable
	}
	return onceward.Happened(onceward.Encoded(stored.Encode()))
}

// Failed returns the verdict that a call ended with a status, which retries get.
func Failed(s Status) onceward.Verdict {
	stored := rpcreply.Reply{Status: s}
	if s.Code == rpcreply.OK {
		stored.Omitted = rpcreply.Unencodable // it would pass for a success with an empty reply
	}
	return onceward.Happened(onceward.Encoded(stored.Encode()))
}

// ParseCall returns the method and the client's key of an entry, if it is an RPC's.
func ParseCall(e onceward.Entry) (method, key string, ok bool) {
	if method, ok = rpcreply.MethodOf(e.Note); !ok {
		return "", "", false
	}
	key, _, _ = strings.Cut(e.Key, caller.Separator)
	return method, key, true
}
