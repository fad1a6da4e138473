package oncegrpc_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/contrib/oncegrpc"
	"github.com/onceward/onceward/store/memstore"
)

const retryPolicy = `{"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 3, "initialBackoff": "0.001s",
	"maxBackoff": "0.001s", "backoffMultiplier": 1, "retryableStatusCodes": ["UNAVAILABLE"]}}]}`

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A service is a guarded server on loopback, and a client with a retry policy.
type service struct {
	pb.UnimplementedTestServiceServer
	handle         func(context.Context) error
	server         *grpc.Server
	conn           *grpc.ClientConn
	attempts, runs atomic.Int32
}

func newGuard() *onceward.Guard { return must(onceward.New(memstore.New(), onceward.Logger(nil))) }

func start(t *testing.T, handle func(context.Context) error, opts ...oncegrpc.Option) *service {
	s := &service{handle: handle}
	s.server = grpc.NewServer(grpc.ChainUnaryInterceptor(s.countAndRecover, must(oncegrpc.UnaryServerInterceptor(newGuard(), opts...))))
	pb.RegisterTestServiceServer(s.server, s)
	grpc_health_v1.RegisterHealthServer(s.server, health.NewServer())
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	served := make(chan error)
	go func() { served <- s.server.Serve(listener) }()
	s.conn = must(grpc.NewClient(listener.Addr().String(), append(oncegrpc.DialOptions(),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultServiceConfig(retryPolicy))...))
	t.Cleanup(func() {
		s.conn.Close()
		s.server.Stop()
		<-served
	})
	return s
}

func (s *service) countAndRecover(ctx context.Context, m any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (_ any, err error) {
	s.attempts.Add(1)
	defer func() {
		if recover() != nil {
			err = status.Error(codes.Internal, "panic")
		}
	}()
	return next(ctx, m)
}

func (s *service) UnaryCall(ctx context.Context, _ *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	s.runs.Add(1)
	return &pb.SimpleResponse{Username: "made"}, s.handle(ctx)
}

func (s *service) call(ctx context.Context, opts ...grpc.CallOption) (*pb.SimpleResponse, error) {
	return pb.NewTestServiceClient(s.conn).UnaryCall(ctx, &pb.SimpleRequest{}, opts...)
}

func reasonOf(err error) string {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok && info.GetDomain() == "onceward" {
			return info.GetReason()
		}
	}
	return ""
}

func TestAStatusIsReplayedWithItsDetailsAndMetadata(t *testing.T) {
	want := must(status.New(codes.NotFound, "no tea").WithDetails(&errdetails.ResourceInfo{ResourceName: "tea"}))
	s := start(t, func(ctx context.Context) error {
		if err := errors.Join(grpc.SendHeader(ctx, metadata.Pairs("a-bin", "\x00\xff")), grpc.SetTrailer(ctx, metadata.Pairs("b", "1", "b", "2"))); err != nil {
			return err
		}
		return want.Err()
	})
	for i := range 2 {
		var header, trailer metadata.MD
		_, err := s.call(oncegrpc.WithKey(t.Context(), "k"), grpc.Header(&header), grpc.Trailer(&trailer))
		if !proto.Equal(status.Convert(err).Proto(), want.Proto()) || !slices.Equal(header["a-bin"], []string{"\x00\xff"}) ||
			!slices.Equal(trailer["b"], []string{"1", "2"}) || len(trailer["idempotent-replayed"]) != i {
			t.Errorf("call %d got %v, %v, %v", i, err, header, trailer)
		}
	}
}

func TestARetryPolicyStopsWhereARetryIsPointless(t *testing.T) {
	down := status.Error(codes.Unavailable, "the bank is down")
	for name, c := range map[string]struct {
		err      error
		attempts int32
	}{
		"stored": {down, 1}, "in doubt": {onceward.InDoubt(down), 1}, "not done": {onceward.NotDone(down), 3},
		"for now": {must(status.Convert(down).WithDetails(&errdetails.RetryInfo{})).Err(), 3},
	} {
		s := start(t, func(context.Context) error { return c.err })
		_, err := s.call(t.Context())
		if s.attempts.Load() != c.attempts || s.runs.Load() != c.attempts || status.Code(err) != codes.Unavailable ||
			(onceward.Classify(t.Context(), err) == onceward.StateInDoubt) != (name == "in doubt") {
			t.Errorf("%s: %d attempts made %d runs, and got %v", name, s.attempts.Load(), s.runs.Load(), err)
		}
		if got := status.Convert(err).Message(); c.attempts == 1 && got != "the bank is down" {
			t.Errorf("%s: the mark changed the text to %q", name, got)
		}
	}
}

func TestARetryPolicyWaitsForACallThatItsClientLeft(t *testing.T) {
	ctx := oncegrpc.WithKey(t.Context(), "k")
	impatient, leave := context.WithCancel(ctx)
	finish := make(chan struct{})
	s := start(t, func(ctx context.Context) error {
		leave()
		<-finish
		return ctx.Err()
	}, oncegrpc.Wait(0))
	if _, err := s.call(impatient); status.Code(err) != codes.Canceled || !errors.Is(err, onceward.ErrInDoubt) {
		t.Errorf("the client that left got %v", err)
	}
	once := must(grpc.NewClient(s.conn.Target(), grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer once.Close()
	var header, trailer metadata.MD
	_, err := pb.NewTestServiceClient(once).UnaryCall(metadata.AppendToOutgoingContext(ctx, "idempotency-key", "k"),
		&pb.SimpleRequest{}, grpc.Header(&header), grpc.Trailer(&trailer))
	close(finish)
	if reasonOf(err) != "in-progress" || len(header) > 0 || !slices.Equal(trailer["grpc-retry-pushback-ms"], []string{"1000"}) {
		t.Fatalf("a duplicate got %v, %v, %v", err, header, trailer)
	}
	if got := status.Convert(err).Details()[1].(*errdetails.RetryInfo).GetRetryDelay().AsDuration(); got != time.Second {
		t.Errorf("the delay is %v", got)
	}
	if reply, err := s.call(ctx); reply.GetUsername() != "made" || s.runs.Load() != 1 {
		t.Errorf("the retry got %v, %v, after %d runs", reply, err, s.runs.Load())
	}
}

func TestAPanicIsDoubtUntilItIsReconciled(t *testing.T) {
	var known atomic.Bool
	s := start(t, func(context.Context) error { panic("boom") },
		oncegrpc.OnDoubt(onceward.Reconcile(func(_ context.Context, e onceward.Entry) (onceward.Verdict, error) {
			if method, key, _ := oncegrpc.ParseCall(e); known.Load() {
				return oncegrpc.Happened(&pb.SimpleResponse{Username: method + " " + key}), nil
			}
			return onceward.Verdict{}, errors.New("not yet")
		})), oncegrpc.Scope(func(context.Context) string { return "shop" }))
	ctx := oncegrpc.WithKey(t.Context(), "k")
	if _, err := s.call(ctx); !errors.Is(err, onceward.ErrInDoubt) {
		t.Errorf("the first call got %v", err)
	}
	known.Store(true)
	if reply, err := s.call(ctx); reply.GetUsername() != "/grpc.testing.TestService/UnaryCall k" || s.runs.Load() != 1 {
		t.Errorf("the retry got %v, %v, after %d runs", reply, err, s.runs.Load())
	}
}

func TestOnlyAnAttemptThatWasSentPutsAnEnclosingCallInDoubt(t *testing.T) {
	var s *service
	s = start(t, func(ctx context.Context) error {
		s.server.Stop() // the reply is lost, and later attempts find no server
		return nil
	})
	g := newGuard()
	for _, want := range []onceward.State{onceward.StateInDoubt, onceward.StateAbsent} {
		_, err := onceward.Do(t.Context(), g, "signup", fmt.Sprint(want), func(ctx context.Context) (string, error) {
			if _, err := s.call(oncegrpc.WithKey(ctx, onceward.CallFrom(ctx).ProviderKey())); err != nil {
				return "", errors.New("the mark is lost here")
			}
			return "", nil
		})
		if got := must(g.Get(t.Context(), "signup", fmt.Sprint(want))).State; got != want {
			t.Errorf("the key is %v, want %v: %v", got, want, err)
		}
	}
}

func TestKeysAreCheckedAndBound(t *testing.T) {
	s := start(t, func(context.Context) error { return nil }, oncegrpc.RequireKey(), oncegrpc.CredentialHeaders("host"))
	ctx := oncegrpc.WithKey(t.Context(), "k")
	must(s.call(ctx))
	must(grpc_health_v1.NewHealthClient(s.conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{}))
	if _, err := s.call(oncegrpc.WithKey(ctx, "")); reasonOf(err) != "key-invalid" {
		t.Errorf("an empty key got %v", err)
	}
	if _, err := s.call(metadata.AppendToOutgoingContext(ctx, "authorization", "other")); reasonOf(err) != "caller-changed" {
		t.Errorf("other credentials got %v", err)
	}
	if _, err := s.call(ctx, grpc.CallAuthority("tenant.test")); reasonOf(err) != "caller-changed" {
		t.Errorf("another host got %v", err)
	}
	if s.runs.Load() != 1 {
		t.Errorf("it ran %d times", s.runs.Load())
	}
}
