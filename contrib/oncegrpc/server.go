// Package oncegrpc makes unary gRPC calls safe to retry. A server runs each call
// that has a key once, and replays its reply. A client sends one key with all the
// attempts of a call.
package oncegrpc

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/rpc"
)

// UnaryServerInterceptor runs each call that has a key once, and replays its reply
// or status, with its headers and trailers, to retries. The key is the message's
// request_id field, or the metadata idempotency-key. Calls with no key, and methods
// marked NO_SIDE_EFFECTS, pass through. Chain it after panic recovery and authentication.
//
// A guarded handler is detached from its client, whose deadline and cancellation
// do not reach it. Its error may be marked [onceward.NotDone] or [onceward.InDoubt].
func UnaryServerInterceptor(g *onceward.Guard, opts ...Option) (grpc.UnaryServerInterceptor, error) {
	c := config{Options: rpc.Defaults()}
	for _, opt := range opts {
		opt.apply(&c)
	}
	server, err := rpc.NewServer(g, c.Options)
	if err != nil {
		return nil, fmt.Errorf("oncegrpc: %w", err)
	}
	return func(ctx context.Context, message any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		request := c.request(ctx, info.FullMethod, message)
		if !server.Guards(request) {
			return handler(ctx, message)
		}
		return send(ctx, server.Serve(ctx, request, func(ctx context.Context) rpc.Answer {
			held := &heldStream{method: info.FullMethod}
			reply, err := handler(grpc.NewContextWithServerTransportStream(ctx, held), message)
			return held.answer(reply, err)
		}))
	}, nil
}

func (c *config) request(ctx context.Context, method string, message any) rpc.Request {
	md, _ := metadata.FromIncomingContext(ctx) // a copy
	if authority := md[":authority"]; authority != nil {
		md["host"] = authority
	}
	r := rpc.Request{Method: method, Message: message, Header: rpc.Metadata(md)}
	if p, ok := peer.FromContext(ctx); ok {
		if tls, ok := p.AuthInfo.(credentials.TLSInfo); ok && len(tls.State.PeerCertificates) > 0 {
			r.Certificate = tls.State.PeerCertificates[0].Raw
		}
	}
	if c.scope != nil {
		r.Scope = func() string { return c.scope(ctx) }
	}
	return r
}

func send(ctx context.Context, a rpc.Answer) (any, error) {
	// These fail if the client has gone, or an outer interceptor has sent the header.
	_ = grpc.SetHeader(ctx, metadata.MD(a.Header))
	_ = grpc.SetTrailer(ctx, metadata.MD(a.Trailer))
	switch {
	case a.Own && a.Err != nil:
		return nil, statusError{a.Err, statusOf(a.Err)}
	case a.Own:
		return a.Message, nil
	default:
		return a.Message, toGRPC(a.Status).Err()
	}
}

// A heldStream keeps a handler's metadata until its answer is stored. Sending a
// header early would also stop the client from retrying.
type heldStream struct {
	method string

	mu              sync.Mutex
	header, trailer metadata.MD // under mu
}

func (s *heldStream) Method() string { return s.method }

func (s *heldStream) SendHeader(md metadata.MD) error { return s.SetHeader(md) }

func (s *heldStream) SetHeader(md metadata.MD) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.header = metadata.Join(s.header, md)
	return nil
}

func (s *heldStream) SetTrailer(md metadata.MD) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trailer = metadata.Join(s.trailer, md)
	return nil
}

func (s *heldStream) answer(reply any, err error) rpc.Answer {
	if _, ok := err.(withStatus); ok && errors.Unwrap(err) == nil { //nolint:errorlint // one that is wrapped came from another server
		err = rpc.Plain(err) // the handler chose this status, so its code decides
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return rpc.Answer{
		Message: reply, Err: err, Status: fromGRPC(statusOf(err)),
		Header: rpc.Metadata(s.header), Trailer: rpc.Metadata(s.trailer),
	}
}
