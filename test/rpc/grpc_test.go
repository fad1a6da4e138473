package rpc_test

import (
	"context"
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/contrib/oncegrpc"
	"github.com/onceward/onceward/test/rpc/shoppb"
)

type grpcLibrary struct{}

func grpcOptions(o options) (opts []oncegrpc.Option) {
	add := func(set bool, opt oncegrpc.Option) {
		if set {
			opts = append(opts, opt)
		}
	}
	add(o.requireKey, oncegrpc.RequireKey())
	add(o.inTx, oncegrpc.InTx())
	add(o.credential != "", oncegrpc.CredentialHeaders(o.credential))
	add(o.skip != "", oncegrpc.Skip(o.skip))
	add(o.ttl != 0, oncegrpc.TTL(o.ttl))
	add(o.timeout != 0, oncegrpc.Timeout(o.timeout))
	add(o.maxResponse != 0, oncegrpc.MaxResponse(o.maxResponse))
	add(o.scopeBy != "", oncegrpc.Scope(func(ctx context.Context) string {
		return strings.Join(metadata.ValueFromIncomingContext(ctx, o.scopeBy), "")
	}))
	if o.wait != nil {
		opts = append(opts, oncegrpc.Wait(*o.wait))
	}
	if o.onDoubt != nil {
		opts = append(opts, oncegrpc.OnDoubt(*o.onDoubt))
	}
	return opts
}

func (grpcLibrary) serve(s *shop, o options) (string, error) {
	once, err := oncegrpc.UnaryServerInterceptor(s.guard, grpcOptions(o)...)
	if err != nil {
		return "", err
	}
	outer := func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (_ any, err error) {
		s.request.Store(&ctx)
		defer s.answered()
		defer func() {
			if recover() != nil {
				err = status.Error(codes.Internal, "recovered")
			}
		}()
		return next(ctx, req)
	}
	server := grpc.NewServer(grpc.ChainUnaryInterceptor(outer, once), grpc.WaitForHandlers(true))
	server.RegisterService(describe(s), nil)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	served := make(chan error)
	go func() { served <- server.Serve(listener) }()
	s.t.Cleanup(func() {
		server.Stop()
		<-served
	})
	return listener.Addr().String(), nil
}

func describe(s *shop) *grpc.ServiceDesc {
	desc := &grpc.ServiceDesc{ServiceName: "shop.Shop"}
	for _, name := range []string{"Create", "Cancel", "Quote"} {
		handler := func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
			var order proto.Message = new(shoppb.Order)
			if s.order != nil {
				order = dynamicpb.NewMessage(s.order)
			}
			if err := decode(order); err != nil {
				return nil, err
			}
			return intercept(ctx, order, &grpc.UnaryServerInfo{FullMethod: "/shop.Shop/" + name},
				func(ctx context.Context, _ any) (any, error) { return s.handleAny(ctx, order) })
		}
		desc.Methods = append(desc.Methods, grpc.MethodDesc{MethodName: name, Handler: handler})
	}
	desc.Streams = []grpc.StreamDesc{{StreamName: "Watch", ServerStreams: true, Handler: func(_ any, stream grpc.ServerStream) error {
		order := new(shoppb.Order)
		if err := stream.RecvMsg(order); err != nil {
			return err
		}
		return stream.SendMsg(must(s.handle(stream.Context(), order)))
	}}}
	return desc
}

func (grpcLibrary) fail(st *status.Status) error { return st.Err() }

func (grpcLibrary) setMetadata(ctx context.Context, header, trailer metadata.MD) {
	must(0, grpc.SetHeader(ctx, header))
	must(0, grpc.SetTrailer(ctx, trailer))
}

func (grpcLibrary) withKey(ctx context.Context, key string) context.Context {
	return oncegrpc.WithKey(ctx, key)
}

func (grpcLibrary) happened(reply proto.Message) onceward.Verdict { return oncegrpc.Happened(reply) }

func (grpcLibrary) dial(t *testing.T, addr string, marking bool) client {
	if marking {
		return dialGRPC(t, addr, oncegrpc.DialOptions()...)
	}
	return dialGRPC(t, addr)
}

type grpcClient struct{ conn *grpc.ClientConn }

func dialGRPC(t *testing.T, addr string, opts ...grpc.DialOption) client {
	opts = append(opts, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	conn := must(grpc.NewClient(addr, opts...))
	t.Cleanup(func() { conn.Close() })
	return grpcClient{conn}
}

func (c grpcClient) call(ctx context.Context, method string, order *shoppb.Order, md metadata.MD) answer {
	a := answer{receipt: new(shoppb.Receipt)}
	a.err = c.conn.Invoke(metadata.NewOutgoingContext(ctx, md), method, order, a.receipt, grpc.Header(&a.header), grpc.Trailer(&a.trailer))
	a.status = status.Convert(a.err)
	return a
}

func (c grpcClient) stream(ctx context.Context, order *shoppb.Order) (*shoppb.Receipt, error) {
	stream := must(c.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, watch))
	must(0, stream.SendMsg(order))
	must(0, stream.CloseSend())
	receipt := new(shoppb.Receipt)
	return receipt, stream.RecvMsg(receipt)
}
