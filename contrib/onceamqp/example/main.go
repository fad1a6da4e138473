// Command example publishes some orders to RabbitMQ, a few of them twice, and
// ships each one once. It uses a temporary queue.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/consumer"
	"github.com/onceward/onceward/contrib/onceamqp"
	"github.com/onceward/onceward/store/memstore"
)

var orders = []string{"order-1", "order-2", "order-1", "order-2", "order-1", "order-3"}

func main() {
	url := flag.String("url", "amqp://guest:guest@127.0.0.1:5672/", "the broker")
	flag.Parse()
	if err := run(*url); err != nil {
		log.Fatal(err)
	}
}

func run(url string) error {
	conn, err := amqp.Dial(url)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	queue, err := publish(conn)
	if err != nil {
		return err
	}

	// Memory forgets at exit. A service would use a store that its processes share.
	g, err := onceward.New(memstore.New())
	if err != nil {
		return err
	}
	ctx, stop := context.WithTimeout(context.Background(), 30*time.Second)
	defer stop()
	left := len(orders)
	ship := func(ctx context.Context, d amqp.Delivery) error {
		if consumer.IsDuplicate(ctx) {
			fmt.Println("skipped", d.MessageId)
		} else {
			fmt.Println("handled", d.MessageId)
		}
		left--
		if left == 0 {
			stop()
		}
		return nil
	}
	// By default a duplicate never reaches the handler. This one asks for them, to print them.
	c, err := consumer.New(g, "orders", onceamqp.ID, ship, consumer.SkipDuplicates(false))
	if err != nil {
		return err
	}
	if err := onceamqp.Consume(ctx, conn, queue, c); err != nil {
		return err
	}
	if left > 0 {
		return errors.New("not every order arrived in time")
	}
	fmt.Println(c.Duplicates(), "duplicates")
	return nil
}

// publish puts the orders in a queue that ends with the connection, and returns its name.
func publish(conn *amqp.Connection) (string, error) {
	ch, err := conn.Channel()
	if err != nil {
		return "", err
	}
	queue, err := ch.QueueDeclare("", false, false, true, false, nil)
	if err != nil {
		return "", err
	}
	for _, id := range orders {
		if err := ch.Publish("", queue.Name, false, false, amqp.Publishing{MessageId: id, Body: []byte("one book")}); err != nil {
			return "", err
		}
	}
	return queue.Name, ch.Close()
}
