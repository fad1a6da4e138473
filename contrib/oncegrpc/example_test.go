package oncegrpc_test

import (
	"context"
	"fmt"
	"log"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/contrib/oncegrpc"
	"github.com/onceward/onceward/store/memstore"
)

type accounts struct {
	pb.UnimplementedTestServiceServer
	made int
}

func (a *accounts) UnaryCall(context.Context, *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	a.made++
	return &pb.SimpleResponse{Username: fmt.Sprint("user-", a.made)}, nil
}

func Example() {
	g, err := onceward.New(memstore.New())
	if err != nil {
		log.Fatal(err)
	}
	once, err := oncegrpc.UnaryServerInterceptor(g)
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer(grpc.ChainUnaryInterceptor(once))
	pb.RegisterTestServiceServer(server, &accounts{})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	conn, err := grpc.NewClient(listener.Addr().String(),
		append(oncegrpc.DialOptions(), grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	ctx := oncegrpc.WithKey(context.Background(), "signup-7")
	for range 2 {
		var trailer metadata.MD
		reply, err := pb.NewTestServiceClient(conn).UnaryCall(ctx, &pb.SimpleRequest{}, grpc.Trailer(&trailer))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(reply.GetUsername(), trailer.Get("idempotent-replayed"))
	}
	// Output:
	// user-1 []
	// user-1 [true]
}
