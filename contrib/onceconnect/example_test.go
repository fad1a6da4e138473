package onceconnect_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/contrib/onceconnect"
	"github.com/onceward/onceward/store/memstore"
)

type text = wrapperspb.StringValue

// The constructors that Connect generates for a service take the same options.
func Example() {
	g, err := onceward.New(memstore.New())
	if err != nil {
		log.Fatal(err)
	}
	once, err := onceconnect.ServerInterceptor(g, onceconnect.RequireKey())
	if err != nil {
		log.Fatal(err)
	}
	order := func(_ context.Context, item *text) (*text, error) {
		fmt.Println("ordering a", item.GetValue())
		return wrapperspb.String("order 1"), nil
	}
	server := httptest.NewServer(onceconnect.Handler(connect.NewUnaryHandlerSimple("/shop.Shop/Order", order, connect.WithInterceptors(once))))
	defer server.Close()

	client := connect.NewClient[text, text](server.Client(), server.URL+"/shop.Shop/Order",
		connect.WithInterceptors(onceconnect.ClientInterceptor()))
	ctx := onceconnect.WithKey(context.Background(), "cart-7")
	for range 2 {
		res, err := client.CallUnary(ctx, connect.NewRequest(wrapperspb.String("lamp")))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s, replayed: %t\n", res.Msg.GetValue(), res.Trailer().Get("Idempotent-Replayed") == "true")
	}
	// Output:
	// ordering a lamp
	// order 1, replayed: false
	// order 1, replayed: true
}
