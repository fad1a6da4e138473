// Package onceconnect makes the unary calls of a Connect service safe to retry,
// in the Connect, gRPC and gRPC-Web protocols.
//
// A call's key is its message's request_id field, or its Idempotency-Key header. The
// first call with a key runs, and later ones get its reply or its error again.
package onceconnect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"

	"connectrpc.com/connect"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/rpc"
	"github.com/onceward/onceward/internal/rpcreply"
)

type server struct {
	config
	engine *rpc.Server
}

// ServerInterceptor returns an interceptor that runs each unary call with a key once.
// List it after those that authenticate, and wrap the service in [Handler]. Streams,
// and methods that are marked as having no side effects, pass untouched.
//
// On a replay, the interceptors before it get a [connect.AnyResponse] that is not a
// *connect.Response of the method's type. Its Any method returns the usual message.
func ServerInterceptor(g *onceward.Guard, opts ...Option) (connect.Interceptor, error) {
	s := &server{config: config{Options: rpc.Defaults()}}
	for _, opt := range opts {
		opt.apply(&s.config)
	}
	var err error
	s.engine, err = rpc.NewServer(g, s.Options)
	if err != nil {
		return nil, fmt.Errorf("onceconnect: %w", err)
	}
	return connect.UnaryInterceptorFunc(func(next connect.UnaryFunc) connect.UnaryFunc {
		return func(ctx context.Context, req connect.AnyRequest) (connect.AnyResponse, error) {
			return s.intercept(ctx, req, next)
		}
	}), nil
}

func (s *server) intercept(ctx context.Context, req connect.AnyRequest, next connect.UnaryFunc) (connect.AnyResponse, error) {
	if req.Spec().IsClient || req.Spec().IdempotencyLevel == connect.IdempotencyNoSideEffects {
		return next(ctx, req)
	}
	r := requestOf(req)
	if !s.engine.Guards(r) {
		return next(ctx, req)
	}
	info, ok := connect.CallInfoForHandlerContext(ctx)
	if !ok {
		refused := s.engine.Misconfigured(ctx, r, errors.New("an earlier interceptor has dropped the call's context"))
		return nil, errorOf(refused.Status, nil)
	}
	if s.scope != nil {
		r.Scope = sync.OnceValue(func() string { return s.scope(ctx) })
	}
	x := &exchange{info: info, req: req, next: next}
	if err := s.addPeer(ctx, &r); err != nil {
		return x.send(s.engine.Misconfigured(ctx, r, err))
	}
	return x.send(s.engine.Serve(ctx, r, x.run))
}

// An exchange is one guarded call.
type exchange struct {
	info connect.CallInfo
	req  connect.AnyRequest
	next connect.UnaryFunc
	res  connect.AnyResponse // the handler's, if it ran and succeeded
}

// run calls the handler, and gathers its metadata from the three places that can
// hold some: the call's info, the response and the error.
func (x *exchange) run(ctx context.Context) rpc.Answer {
	header, trailer := x.info.ResponseHeader().Clone(), x.info.ResponseTrailer().Clone()
	res, err := x.next(ctx, x.req)
	a := rpc.Answer{
		Err:     err,
		Header:  takeAdded(x.info.ResponseHeader(), header),
		Trailer: takeAdded(x.info.ResponseTrailer(), trailer),
	}
	if err == nil {
		x.res, a.Message = res, res.Any()
		readHeaders(a.Header, res.Header())
		readHeaders(a.Trailer, res.Trailer())
		return a
	}
	a.Status = statusOf(err)
	switch {
	case connect.IsWireError(err): // Connect does not pass on another server's metadata
	case x.req.Peer().Protocol == connect.ProtocolConnect:
		readHeaders(a.Header, metaOf(err))
	default:
		readHeaders(a.Trailer, metaOf(err))
	}
	return a
}

// takeAdded removes from h, and returns, the values that it has gained since it was
// as before. The rest are those of outer interceptors, which set them for a retry too.
func takeAdded(h, before http.Header) rpc.Metadata {
	added := http.Header{}
	for name, values := range maps.Clone(h) {
		n := len(before[name])
		if n > 0 && n <= len(values) && slices.Equal(values[:n], before[name]) {
			h[name], added[name] = values[:n:n], values[n:]
		} else {
			added[name] = values
			delete(h, name)
		}
	}
	md := rpc.Metadata{}
	readHeaders(md, added)
	return md
}

// send answers in the same way whether or not the handler ran. It changes neither the
// handler's response nor its error, which other calls may share.
func (x *exchange) send(a rpc.Answer) (connect.AnyResponse, error) {
	if a.Status.Code != rpcreply.OK {
		writeHeaders(x.info.ResponseHeader(), a.Header)
		writeHeaders(x.info.ResponseTrailer(), a.Trailer)
		return nil, errorOf(a.Status, a.Err)
	}
	res := emptyLike(x.res, a.Message)
	writeHeaders(res.Header(), a.Header)
	writeHeaders(res.Trailer(), a.Trailer)
	return res, nil
}
