package rpc_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"connectrpc.com/connect"
	spb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/contrib/onceconnect"
	"github.com/onceward/onceward/test/rpc/shoppb"
)

var libraries = map[string]library{
	"grpc-go":          grpcLibrary{},
	"connect":          connectLibrary{protocol: connect.WithClientOptions()},
	"connect-json":     connectLibrary{protocol: connect.WithProtoJSON()},
	"connect-grpc":     connectLibrary{protocol: connect.WithGRPC(), http2: true},
	"connect-grpc-web": connectLibrary{protocol: connect.WithGRPCWeb()},
}

type connectLibrary struct {
	protocol connect.ClientOption
	http2    bool
}

func connectOptions(o options) (opts []onceconnect.Option) {
	add := func(set bool, opt onceconnect.Option) {
		if set {
			opts = append(opts, opt)
		}
	}
	add(o.requireKey, onceconnect.RequireKey())
	add(o.inTx, onceconnect.InTx())
	add(o.credential != "", onceconnect.CredentialHeaders(o.credential))
	add(o.skip != "", onceconnect.Skip(o.skip))
	add(o.ttl != 0, onceconnect.TTL(o.ttl))
	add(o.timeout != 0, onceconnect.Timeout(o.timeout))
	add(o.maxResponse != 0, onceconnect.MaxResponse(o.maxResponse))
	add(o.scopeBy != "", onceconnect.Scope(func(ctx context.Context) string {
		info, _ := connect.CallInfoForHandlerContext(ctx)
		return info.RequestHeader().Get(o.scopeBy)
	}))
	if o.wait != nil {
		opts = append(opts, onceconnect.Wait(*o.wait))
	}
	if o.onDoubt != nil {
		opts = append(opts, onceconnect.OnDoubt(*o.onDoubt))
	}
	return opts
}

func schema(method string) connect.Option {
	return connect.WithSchema(service.Methods().ByName(protoreflect.Name(path.Base(method))))
}

func (connectLibrary) serve(s *shop, o options) (string, error) {
	once, err := onceconnect.ServerInterceptor(s.guard, connectOptions(o)...)
	if err != nil {
		return "", err
	}
	outer := connect.UnaryInterceptorFunc(func(next connect.UnaryFunc) connect.UnaryFunc {
		return func(ctx context.Context, req connect.AnyRequest) (connect.AnyResponse, error) {
			s.request.Store(&ctx)
			defer s.answered()
			return next(ctx, req)
		}
	})
	opts := connect.WithHandlerOptions(
		connect.WithRecover(func(context.Context, connect.Spec, http.Header, any) error {
			return connect.NewError(connect.CodeInternal, errors.New("recovered"))
		}),
		connect.WithInterceptors(outer, once))
	mux := http.NewServeMux()
	for _, method := range []string{create, cancel, quote} {
		mux.Handle(method, unaryHandler(s, method, opts))
	}
	mux.Handle(watch, connect.NewServerStreamHandlerSimple(watch,
		func(ctx context.Context, order *shoppb.Order, stream *connect.ServerStream[shoppb.Receipt]) error {
			return stream.Send(must(s.handle(ctx, order)))
		}, schema(watch), opts))

	server := httptest.NewUnstartedServer(onceconnect.Handler(mux))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	s.t.Cleanup(server.Close)
	return server.Listener.Addr().String(), nil
}

func unaryHandler(s *shop, method string, opts connect.HandlerOption) http.Handler {
	if s.order == nil {
		return connect.NewUnaryHandlerSimple(method, s.handle, schema(method), opts)
	}
	return connect.NewUnaryHandlerSimple(method,
		func(ctx context.Context, order *dynamicpb.Message) (*shoppb.Receipt, error) {
			return s.handleAny(ctx, order)
		},
		connect.WithRequestInitializer(func(_ connect.Spec, order any) error {
			*order.(*dynamicpb.Message) = *dynamicpb.NewMessage(s.order)
			return nil
		}), schema(method), opts)
}

func (connectLibrary) fail(st *status.Status) error {
	err := connect.NewError(connect.Code(st.Code()), errors.New(st.Message()))
	for _, detail := range st.Proto().GetDetails() {
		err.AddDetail(must(connect.NewErrorDetail(must(detail.UnmarshalNew()))))
	}
	return err
}

func (connectLibrary) setMetadata(ctx context.Context, header, trailer metadata.MD) {
	info, _ := connect.CallInfoForHandlerContext(ctx)
	addHeaders(info.ResponseHeader(), header)
	addHeaders(info.ResponseTrailer(), trailer)
}

func addHeaders(h http.Header, md metadata.MD) {
	for name, values := range md {
		for _, v := range values {
			if strings.HasSuffix(name, "-bin") {
				v = connect.EncodeBinaryHeader([]byte(v))
			}
			h.Add(name, v)
		}
	}
}

func metadataOf(h http.Header) metadata.MD {
	md := metadata.MD{}
	for name, values := range h {
		for _, v := range values {
			if strings.HasSuffix(name, "-Bin") {
				v = string(must(connect.DecodeBinaryHeader(v)))
			}
			md.Append(name, v)
		}
	}
	return md
}

func (connectLibrary) withKey(ctx context.Context, key string) context.Context {
	return onceconnect.WithKey(ctx, key)
}

func (connectLibrary) happened(reply proto.Message) onceward.Verdict {
	return onceconnect.Happened(reply)
}

type connectClient struct {
	http *http.Client
	url  string
	opts []connect.ClientOption
}

func (l connectLibrary) dial(t *testing.T, addr string, marking bool) client {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP1(!l.http2)
	transport.Protocols.SetUnencryptedHTTP2(l.http2)
	t.Cleanup(transport.CloseIdleConnections)
	c := connectClient{&http.Client{Transport: transport}, "http://" + addr, []connect.ClientOption{l.protocol}}
	if marking {
		c.opts = append(c.opts, connect.WithInterceptors(onceconnect.ClientInterceptor()))
	}
	return c
}

func (c connectClient) client(method string) *connect.Client[shoppb.Order, shoppb.Receipt] {
	return connect.NewClient[shoppb.Order, shoppb.Receipt](c.http, c.url+method, schema(method), connect.WithClientOptions(c.opts...))
}

func (c connectClient) call(ctx context.Context, method string, order *shoppb.Order, md metadata.MD) answer {
	req := connect.NewRequest(order)
	addHeaders(req.Header(), md)
	res, err := c.client(method).CallUnary(ctx, req)
	if err == nil {
		return answer{receipt: res.Msg, header: metadataOf(res.Header()), trailer: metadataOf(res.Trailer())}
	}
	failure, ok := errors.AsType[*connect.Error](err)
	if !ok {
		panic(err)
	}
	st := &spb.Status{Code: int32(failure.Code()), Message: failure.Message()}
	for _, detail := range failure.Details() {
		st.Details = append(st.Details, &anypb.Any{TypeUrl: "type.googleapis.com/" + detail.Type(), Value: detail.Bytes()})
	}
	meta := metadataOf(failure.Meta())
	return answer{status: status.FromProto(st), header: meta, trailer: meta, err: err}
}

func (c connectClient) stream(ctx context.Context, order *shoppb.Order) (*shoppb.Receipt, error) {
	stream := must(c.client(watch).CallServerStream(ctx, connect.NewRequest(order)))
	defer stream.Close()
	stream.Receive()
	return stream.Msg(), stream.Err()
}
