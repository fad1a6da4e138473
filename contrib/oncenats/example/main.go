// Example publishes a few orders to NATS JetStream, some of them twice, and
// handles each once. It makes a stream of its own, and deletes it at the end.
//
//	nats-server -a 127.0.0.1 -js &
//	go run ./example
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/consumer"
	"github.com/onceward/onceward/contrib/oncenats"
	"github.com/onceward/onceward/store/memstore"
)

var orders = []string{"order-1", "order-2", "order-1", "order-2", "order-1", "order-3"}

// window is how long the stream drops copies by itself. The default is 2 minutes.
const window = 100 * time.Millisecond

func main() {
	addr := flag.String("addr", "127.0.0.1:4222", "the address of a NATS server with JetStream")
	flag.Parse()
	if err := run(*addr, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(addr string, out io.Writer) error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	conn, err := nats.Connect(addr)
	if err != nil {
		return fmt.Errorf("connect to %s: %w", addr, err)
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	name := "onceward-example-" + rand.Text()
	stream, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: name, Subjects: []string{name}, Duplicates: window})
	if err != nil {
		return fmt.Errorf("create a stream: %w", err)
	}
	defer func() {
		if err := js.DeleteStream(context.Background(), name); err != nil {
			log.Printf("delete the stream %s: %v", name, err)
		}
	}()
	if err := publish(ctx, js, name); err != nil {
		return err
	}
	source, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "shipping", AckPolicy: jetstream.AckExplicitPolicy})
	if err != nil {
		return err
	}
	return consume(ctx, source, out)
}

// publish repeats each copy until it comes too late for the stream to know it.
func publish(ctx context.Context, js jetstream.JetStream, subject string) error {
	for _, id := range orders {
		for {
			ack, err := js.Publish(ctx, subject, []byte("tea"), jetstream.WithMsgID(id))
			if err != nil {
				return err
			}
			if !ack.Duplicate {
				break
			}
			time.Sleep(window)
		}
	}
	return nil
}

func consume(ctx context.Context, source jetstream.Consumer, out io.Writer) error {
	g, err := onceward.New(memstore.New())
	if err != nil {
		return err
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	left := len(orders)
	c, err := consumer.New(g, "shipping", oncenats.ID, func(ctx context.Context, msg jetstream.Msg) error {
		if consumer.IsDuplicate(ctx) {
			fmt.Fprintln(out, "skipped", oncenats.ID(msg))
		} else {
			fmt.Fprintln(out, "handled", oncenats.ID(msg))
		}
		left--
		if left == 0 {
			stop()
		}
		return nil
	}, consumer.SkipDuplicates(false)) // only to print them: by default the handler never sees one
	if err != nil {
		return err
	}
	if err := oncenats.Consume(running, source, c); err != nil {
		return err
	}
	if left > 0 {
		return fmt.Errorf("%d messages did not arrive in time", left)
	}
	fmt.Fprintln(out, "duplicates:", c.Duplicates())
	return g.Shutdown(ctx)
}
