// Outbox follows orders from a shop to a warehouse, each with a database of its own. An
// order and its event commit together, the shop's outbox relays the event to NATS
// JetStream, and the warehouse applies it once.
//
// It needs a NATS server with JetStream, and starts nats-server itself unless it is given
// -addr. It makes a stream and two SQLite files, and deletes them at the end.
//
//	go run ./example/outbox
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// An order is also its own event.
type order struct {
	ID, Customer string
	Cents        int
}

var orders = []order{
	{"order-1", "customer-1", 500},
	{"order-1", "customer-1", 500},  // a client's retry
	{"order-2", "customer-1", 9000}, // over the credit limit, so it rolls back
	{"order-3", "customer-1", 250},
}

// window is how long the stream drops copies by itself. The default is 2 minutes, and an
// outage can be longer than any window.
const window = 100 * time.Millisecond

func main() {
	addr := flag.String("addr", "", "the address of a NATS server with JetStream; by default, one is started")
	flag.Parse()
	if err := run(*addr, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(addr string, out io.Writer) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "onceward-example")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if addr == "" {
		var stop func()
		if addr, stop, err = startServer(ctx, dir); err != nil {
			return err
		}
		defer stop()
	}
	conn, err := nats.Connect(addr)
	if err != nil {
		return fmt.Errorf("connect to %s: %w", addr, err)
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	subject := "onceward-example-" + rand.Text()
	stream, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: subject, Subjects: []string{subject}, Duplicates: window})
	if err != nil {
		return fmt.Errorf("create a stream: %w", err)
	}
	defer func() { err = errors.Join(err, js.DeleteStream(context.Background(), subject)) }()

	if err := sell(ctx, filepath.Join(dir, "shop.db"), &unlucky{JetStream: js}, subject, out); err != nil {
		return fmt.Errorf("shop: %w", err)
	}
	if err := ship(ctx, filepath.Join(dir, "warehouse.db"), stream, out); err != nil {
		return fmt.Errorf("warehouse: %w", err)
	}
	return nil
}

// unlucky loses the server's answers until the stream holds a second copy of the first event.
type unlucky struct {
	jetstream.JetStream
	stored atomic.Int64
}

func (u *unlucky) Publish(ctx context.Context, subject string, data []byte, opts ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	ack, err := u.JetStream.Publish(ctx, subject, data, opts...)
	if err == nil && !ack.Duplicate {
		u.stored.Add(1)
	}
	if err == nil && u.stored.Load() < 2 {
		return nil, errors.New("the answer was lost")
	}
	return ack, err
}
