// Example produces a few orders to Kafka, some of them twice, and handles each
// once. It makes a topic of its own, and deletes it at the end.
//
//	go run ./example -addr 127.0.0.1:9092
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

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/consumer"
	"github.com/onceward/onceward/contrib/oncekafka"
	"github.com/onceward/onceward/store/memstore"
)

var orders = []string{"order-1", "order-2", "order-1", "order-2", "order-1", "order-3"}

func main() {
	addr := flag.String("addr", "127.0.0.1:9092", "the address of a Kafka broker")
	flag.Parse()
	if err := run(*addr, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(addr string, out io.Writer) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	client, err := kgo.NewClient(kgo.SeedBrokers(addr))
	if err != nil {
		return err
	}
	defer client.Close()
	name := "onceward-example-" + rand.Text()
	if err := createTopic(ctx, client, name); err != nil {
		return fmt.Errorf("create a topic at %s: %w", addr, err)
	}
	defer deleteTopic(client, name)

	for _, id := range orders {
		record := &kgo.Record{
			Topic: name, Key: []byte("customer-7"), Value: []byte("tea"),
			Headers: []kgo.RecordHeader{{Key: "message-id", Value: []byte(id)}},
		}
		if err := client.ProduceSync(ctx, record).FirstErr(); err != nil {
			return err
		}
	}
	return consume(ctx, out, kgo.SeedBrokers(addr), kgo.ConsumerGroup(name), kgo.ConsumeTopics(name))
}

func consume(ctx context.Context, out io.Writer, opts ...kgo.Opt) error {
	g, err := onceward.New(memstore.New())
	if err != nil {
		return err
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	left := len(orders) // there is one partition, so one handler runs at a time
	c, err := consumer.New(g, "shipping", oncekafka.ID, func(ctx context.Context, r *kgo.Record) error {
		if consumer.IsDuplicate(ctx) {
			fmt.Fprintln(out, "skipped", oncekafka.ID(r))
		} else {
			fmt.Fprintln(out, "handled", oncekafka.ID(r))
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
	if err := oncekafka.Consume(running, c, opts...); err != nil {
		return err
	}
	if left > 0 {
		return fmt.Errorf("%d records did not arrive in time", left)
	}
	fmt.Fprintln(out, "duplicates:", c.Duplicates())
	return g.Shutdown(ctx)
}

func createTopic(ctx context.Context, client *kgo.Client, name string) error {
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: 1, ReplicationFactor: -1}}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.Topics[0].ErrorCode)
}

func deleteTopic(client *kgo.Client, name string) {
	req := kmsg.NewPtrDeleteTopicsRequest()
	req.TopicNames, req.Topics = []string{name}, []kmsg.DeleteTopicsRequestTopic{{Topic: &name}} // for old brokers, and new
	resp, err := req.RequestWith(context.Background(), client)
	if err == nil {
		err = kerr.ErrorForCode(resp.Topics[0].ErrorCode)
	}
	if err != nil {
		log.Printf("delete the topic %s: %v", name, err)
	}
}
