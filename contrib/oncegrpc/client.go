package oncegrpc

import (
	"context"
	"slices"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"

	"github.com/onceward/onceward/internal/rpc"
)

// DialOptions returns [UnaryClientInterceptor], and a stats handler that tells it
// how many attempts were sent. Put them before any interceptor that retries.
func DialOptions(opts ...ClientOption) []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithChainUnaryInterceptor(UnaryClientInterceptor(opts...)),
		grpc.WithStatsHandler(attemptCounter{}),
	}
}

// UnaryClientInterceptor gives each call a random key, unless it has one, which all
// of gRPC's attempts then send. It makes no attempts of its own.
//
// If a call may have run without its result coming back, its error keeps its status
// and matches [onceward.ErrInDoubt], and an enclosing call's key is left in doubt.
// Prefer [DialOptions]: alone, the interceptor sees only the last attempt, and must
// take even a refused connection for doubt.
func UnaryClientInterceptor(opts ...ClientOption) grpc.UnaryClientInterceptor {
	c := config{Options: rpc.Defaults()}
	for _, opt := range opts {
		opt.apply(&c)
	}
	return func(ctx context.Context, method string, message, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, callOpts ...grpc.CallOption) error {
		md, _ := metadata.FromOutgoingContext(ctx)
		key, guarded, refused := rpc.KeyFor(ctx, rpc.Request{Method: method, Message: message, Header: rpc.Metadata(md)}, c.KeyField)
		switch {
		case refused != nil:
			return toGRPC(*refused).Err()
		case !guarded:
			return invoke(ctx, method, message, reply, conn, callOpts...)
		case key != "":
			ctx = metadata.AppendToOutgoingContext(ctx, rpc.KeyHeader, key)
		}
		var trailer metadata.MD
		var tried attempts
		callOpts = append(slices.Clip(callOpts), grpc.Trailer(&trailer))
		err := invoke(context.WithValue(ctx, attemptsKey{}, &tried), method, message, reply, conn, callOpts...)
		if err == nil {
			return nil
		}
		s := status.Convert(err)
		return statusError{rpc.Mark(ctx, err, rpc.Failure{Status: fromGRPC(s), Trailer: rpc.Metadata(trailer), Sent: tried.count()}), s}
	}
}

// WithKey has the client use this key for a call that is made with the context. Each
// call needs its own. A key in the message or the metadata wins. In the work of a
// call, [onceward.Call.ProviderKey] gives keys that a second run would send too.
func WithKey(ctx context.Context, key string) context.Context { return rpc.WithKey(ctx, key) }

type attemptsKey struct{}

// attempts are those of one call.
type attempts struct {
	watched atomic.Bool
	sent    atomic.Int32
}

func (a *attempts) count() int {
	if !a.watched.Load() {
		return rpc.SentUnknown
	}
	return int(a.sent.Load())
}

// An attemptCounter is a stats handler, since gRPC retries beneath all interceptors.
type attemptCounter struct{}

func (attemptCounter) HandleRPC(ctx context.Context, event stats.RPCStats) {
	tried, ok := ctx.Value(attemptsKey{}).(*attempts)
	if !ok {
		return
	}
	switch event.(type) {
	case *stats.Begin:
		tried.watched.Store(true)
	case *stats.OutHeader:
		tried.sent.Add(1)
	}
}

func (attemptCounter) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }

func (attemptCounter) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }

func (attemptCounter) HandleConn(context.Context, stats.ConnStats) {}
