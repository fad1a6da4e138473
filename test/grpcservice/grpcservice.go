// Package grpcservice is a guarded gRPC server with its client, for the tests of the operator's tools.
package grpcservice

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/contrib/oncegrpc"
)

const (
	// Method replies with a message that has the field username.
	Method = pb.TestService_UnaryCall_FullMethodName
	// Caller is the scope of every call.
	Caller = "ann"
	// Secret is in all that the handler answers.
	Secret = "card-4242"
)

// A Service serves Method until its test ends.
type Service struct {
	tb     testing.TB
	client pb.TestServiceClient
	code   atomic.Uint32
	runs   atomic.Int32
}

// Start serves on loopback.
func Start(tb testing.TB, g *onceward.Guard, opts ...oncegrpc.Option) *Service {
	tb.Helper()
	once, err := oncegrpc.UnaryServerInterceptor(g, append(opts, oncegrpc.Scope(func(context.Context) string { return Caller }))...)
	if err != nil {
		tb.Fatal(err)
	}
	listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	s, server := &Service{tb: tb}, grpc.NewServer(grpc.UnaryInterceptor(once))
	pb.RegisterTestServiceServer(server, handler{s: s})
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	tb.Cleanup(func() {
		server.Stop()
		serving.Wait()
	})
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = conn.Close() })
	s.client = pb.NewTestServiceClient(conn)
	return s
}

type handler struct {
	pb.UnimplementedTestServiceServer
	s *Service
}

func (h handler) UnaryCall(ctx context.Context, _ *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	h.s.runs.Add(1)
	_ = grpc.SetTrailer(ctx, metadata.Pairs("card", Secret, "trace-bin", "\xff"))
	code := codes.Code(h.s.code.Load())
	if code == codes.OK {
		return &pb.SimpleResponse{Username: Secret}, nil
	}
	failure, err := status.New(code, Secret).WithDetails(&errdetails.ErrorInfo{Reason: "HANDLER"})
	if err != nil {
		return nil, err
	}
	return nil, failure.Err()
}

// Run makes a key's first call, which the handler ends with code. DeadlineExceeded leaves it in doubt.
func (s *Service) Run(key string, code codes.Code) {
	s.tb.Helper()
	s.code.Store(uint32(code))
	defer s.code.Store(uint32(codes.OK))
	if _, ran := s.call(key); !ran {
		s.tb.Fatalf("%s did not run", key)
	}
}

// Retry describes what a call gets: "OK" and the username, or the code, the reason of any
// ErrorInfo and the message. If the handler ran, that starts with "ran: ".
func (s *Service) Retry(key string) string {
	answer, ran := s.call(key)
	if ran {
		return "ran: " + answer
	}
	return answer
}

func (s *Service) call(key string) (answer string, ran bool) {
	before := s.runs.Load()
	reply, err := s.client.UnaryCall(metadata.AppendToOutgoingContext(s.tb.Context(), "idempotency-key", key), &pb.SimpleRequest{})
	ran = s.runs.Load() > before
	if err == nil {
		return "OK " + reply.GetUsername(), ran
	}
	failure, reason := status.Convert(err), ""
	for _, detail := range failure.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			reason = " " + info.GetReason()
		}
	}
	return fmt.Sprintf("%s%s: %s", failure.Code(), reason, failure.Message()), ran
}
