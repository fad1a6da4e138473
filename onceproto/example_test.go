package onceproto_test

import (
	"context"
	"fmt"
	"log"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/onceproto"
	"github.com/onceward/onceward/store/memstore"
)

func ExampleCodec() {
	ctx := context.Background()
	g, err := onceward.New(memstore.New())
	if err != nil {
		log.Fatal(err)
	}
	quote := func(context.Context) (*structpb.Value, error) {
		fmt.Println("quoting")
		return structpb.NewNumberValue(42), nil
	}
	for range 2 {
		price, err := onceward.Do(ctx, g, "quote", "order-7", quote, onceward.Encoding(onceproto.Codec{}))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(price.GetNumberValue())
	}
	// Output:
	// quoting
	// 42
	// 42
}
