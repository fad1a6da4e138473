package onceconnect

import (
	"context"
	"errors"
	"net/http/httptrace"
	"sync/atomic"

	"connectrpc.com/connect"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/rpc"
)

// WithKey has the client use this key for a call that is made with the context. Each
// call needs its own. A key in the message or the header wins.
func WithKey(ctx context.Context, key string) context.Context { return rpc.WithKey(ctx, key) }

// ClientInterceptor returns an interceptor that gives each unary call a key, unless it has
// one or has no side effects. List it before any interceptor that retries.
//
// If a call fails and may have run, its error matches [onceward.ErrInDoubt], so an
// enclosing [onceward.Do] or flow step is not run again blindly. Its [connect.Request]
// then keeps the key until it succeeds, so that sending it again is a retry.
func ClientInterceptor(opts ...ClientOption) connect.Interceptor {
	c := config{Options: rpc.Defaults()}
	for _, opt := range opts {
		opt.apply(&c)
	}
	return connect.UnaryInterceptorFunc(func(next connect.UnaryFunc) connect.UnaryFunc {
		return func(ctx context.Context, req connect.AnyRequest) (connect.AnyResponse, error) {
			if !req.Spec().IsClient || req.Spec().IdempotencyLevel == connect.IdempotencyNoSideEffects {
				return next(ctx, req)
			}
			return c.call(ctx, req, next)
		}
	})
}

func (c *config) call(ctx context.Context, req connect.AnyRequest, next connect.UnaryFunc) (connect.AnyResponse, error) {
	// A call that ended in doubt has left its key there.
	_, resent := req.Header()[rpc.KeyHeader] //nolint:staticcheck // it is in lower case, as set below
	key, guarded, refused := rpc.KeyFor(ctx, requestOf(req), c.KeyField)
	switch {
	case !guarded:
		return next(ctx, req)
	case refused != nil:
		return nil, errorOf(*refused, nil)
	case key != "":
		// The name stays in lower case. net/http resends a request that has the canonical
		// one when its connection breaks, and an unguarded method would then run twice.
		req.Header()[rpc.KeyHeader] = []string{key}
	}

	var attempts attempts
	res, err := next(attempts.watch(ctx), req)
	if err != nil {
		failure := rpc.Failure{Status: statusOf(err), Trailer: rpc.Metadata{}, Sent: attempts.sent()}
		if resent {
			failure.Sent = rpc.SentUnknown
		}
		readHeaders(failure.Trailer, metaOf(err))
		err = rpc.Mark(ctx, err, failure)
	}
	if err == nil || (key != "" && !errors.Is(err, onceward.ErrInDoubt)) {
		delete(req.Header(), rpc.KeyHeader)
	}
	return res, err
}

// attempts counts the HTTP requests of one call.
type attempts struct{ begun, connected atomic.Int32 }

func (a *attempts) watch(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { a.begun.Add(1) },
		GotConn: func(httptrace.GotConnInfo) { a.connected.Add(1) },
	})
}

// sent cannot tell for an HTTP client that reports nothing to httptrace.
func (a *attempts) sent() int {
	if a.begun.Load() == 0 && a.connected.Load() == 0 {
		return rpc.SentUnknown
	}
	return int(a.connected.Load())
}
