// Subscriber is the least program that uses a contrib module.
package main

import (
	"context"
	"fmt"
	"log"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/consumer"
	"github.com/onceward/onceward/contrib/onceamqp"
	"github.com/onceward/onceward/store/memstore"
)

func main() {
	g, err := onceward.New(memstore.New())
	if err != nil {
		log.Fatal(err)
	}
	c, err := consumer.New(g, "orders", onceamqp.ID, func(_ context.Context, d amqp.Delivery) error {
		fmt.Println(d.MessageId)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, id := range []string{"a", "b", "a"} {
		if err := c.Handle(context.Background(), amqp.Delivery{MessageId: id}); err != nil {
			log.Fatal(err)
		}
	}
}
