// Package oncekafka feeds a [consumer.Consumer] from Kafka, through franz-go, and
// never commits past a record that is not done.
package oncekafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onceward/onceward/consumer"
)

const (
	commitTime = 10 * time.Second
	// fetchTime is how long a broker may hold a fetch. A partition that resumes has to
	// wait for the one that is open, and the client's own default is 5 seconds.
	fetchTime = 500 * time.Millisecond
)

// Consume gives c the records of a consumer group until ctx ends. It then waits for
// the running handlers, commits, leaves the group, and returns nil. A fault of the
// brokers is logged, and outlasted.
//
// It makes a client from opts, which name the brokers, the group and the topics. It
// reads only committed transactions unless they say otherwise. Committing and the
// OnPartitions callbacks are its own.
//
// Partitions run side by side, and each in order. A record that fails, or is running
// elsewhere, is tried again in place, and holds up its partition alone.
func Consume(ctx context.Context, c *consumer.Consumer[*kgo.Record], opts ...kgo.Opt) error {
	if c == nil {
		return errors.New("oncekafka: the Consumer is nil")
	}
	g := &group{consumer: c, partitions: map[place]*partition{}}
	defaults := []kgo.Opt{kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(fetchTime)}
	client, err := kgo.NewClient(slices.Concat(defaults, opts, []kgo.Opt{
		kgo.AutoCommitMarks(),
		// So no partition is revoked between a poll and the sharing out of its records.
		kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsRevoked(g.revoked),
		kgo.OnPartitionsLost(g.lost),
	})...)
	if err != nil {
		return fmt.Errorf("oncekafka: the options must be valid, name a kgo.ConsumerGroup, and not set how to commit: %w", err)
	}
	defer client.CloseAllowingRebalance()
	if topics, _ := client.OptValue(kgo.ConsumeTopics).([]string); len(topics) == 0 {
		return errors.New("oncekafka: the options name no topic: add kgo.ConsumeTopics")
	}

	err = g.poll(ctx, client)
	g.stop(client, func(place) bool { return true })
	g.commit(ctx, client)
	if err != nil {
		return fmt.Errorf("oncekafka: %w", err)
	}
	return nil
}

type place struct {
	topic     string
	partition int32
}

// A group is this process's share of a consumer group.
type group struct {
	consumer *consumer.Consumer[*kgo.Record]

	mu         sync.Mutex
	partitions map[place]*partition // under mu
}

func (g *group) poll(ctx context.Context, client *kgo.Client) error {
	for {
		fetches := client.PollFetches(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case fetches.IsClientClosed():
			return kgo.ErrClientClosed
		}
		fetches.EachError(func(topic string, partition int32, err error) {
			g.consumer.Logger().WarnContext(ctx, "oncekafka: a fetch failed", "topic", topic, "partition", partition, "error", err)
		})
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			if len(p.Records) > 0 {
				g.partition(ctx, client, p.Records[0]).add(p.Records)
			}
		})
		client.AllowRebalance()
	}
}

// partition returns the partition of a record, and starts it there if it is new.
func (g *group) partition(ctx context.Context, client *kgo.Client, r *kgo.Record) *partition {
	at := place{r.Topic, r.Partition}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.partitions[at] == nil {
		// With no commit at all, a group that starts at the end would skip r if it is not done.
		client.MarkCommitOffsets(map[string]map[int32]kgo.EpochOffset{r.Topic: {r.Partition: {Epoch: -1, Offset: r.Offset}}})
		g.partitions[at] = startPartition(ctx, client, g.consumer, at)
	}
	return g.partitions[at]
}

// stop ends the matching partitions, and waits for their running handlers.
func (g *group) stop(client *kgo.Client, match func(place) bool) {
	// Held throughout, so that a revocation also waits for a stop that is under way.
	g.mu.Lock()
	defer g.mu.Unlock()
	for at, p := range g.partitions {
		if match(at) {
			p.stop()
		}
	}
	for at, p := range g.partitions {
		if match(at) {
			<-p.stopped
			delete(g.partitions, at)
			client.ResumeFetchPartitions(at.only()) // a pause would outlive the assignment
		}
	}
}

func (g *group) lost(_ context.Context, client *kgo.Client, gone map[string][]int32) {
	g.stop(client, func(at place) bool { return slices.Contains(gone[at.topic], at.partition) })
}

func (g *group) revoked(ctx context.Context, client *kgo.Client, gone map[string][]int32) {
	g.lost(ctx, client, gone)
	g.commit(ctx, client)
}

// commit can be refused in any rebalance. That only makes duplicates, so it is no error.
func (g *group) commit(ctx context.Context, client *kgo.Client) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTime)
	defer cancel()
	if err := client.CommitMarkedOffsets(ctx); err != nil {
		g.consumer.Logger().WarnContext(ctx, "oncekafka: a commit failed, so records that are done may come again", "error", err)
	}
}
