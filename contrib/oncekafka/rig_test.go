package oncekafka_test

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/consumer"
	"github.com/onceward/onceward/contrib/oncekafka"
	"github.com/onceward/onceward/store/memstore"
)

const (
	patience = 30 * time.Second
	// delay is the least that a rig's Consumer waits before it tries a record again.
	delay = 50 * time.Millisecond
	// none is the committed offset of a partition that has none.
	none = -1
)

var (
	errDown = errors.New("the database is down")
	errBad  = onceward.Permanent(errors.New("no such item"))
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !ok(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// A rig is a topic and a group of one test's own. They are on a kfake cluster, or
// on the broker at ONCEWARD_TEST_KAFKA=host:port.
type rig struct {
	t                  *testing.T
	fake               *kfake.Cluster // nil with a real broker
	addr, topic, group string
	client             *kgo.Client
	guard              *onceward.Guard
	id                 func(*kgo.Record) string

	mu      sync.Mutex // owns the rest
	handled []string
	asked   []time.Time // when an id was asked for
}

func newRig(t *testing.T, partitions int32) *rig {
	t.Helper()
	return rigAt(t, os.Getenv("ONCEWARD_TEST_KAFKA"), partitions)
}

// newFakeRig is for the tests that make the broker fail.
func newFakeRig(t *testing.T) *rig {
	t.Helper()
	return rigAt(t, "", 1)
}

func rigAt(t *testing.T, addr string, partitions int32) *rig {
	t.Helper()
	r := &rig{t: t, addr: addr, group: unique(), id: oncekafka.ID}
	var err error
	if addr == "" {
		r.fake, err = kfake.NewCluster(kfake.NumBrokers(1))
		must(t, err)
		t.Cleanup(r.fake.Close)
		r.addr = r.fake.ListenAddrs()[0]
	}
	r.client = r.newClient()
	r.topic = r.newTopic(partitions)
	r.guard, err = onceward.New(memstore.New(), onceward.Logger(nil))
	must(t, err)
	return r
}

func unique() string { return "onceward-test-" + rand.Text() }

func (r *rig) newClient(opts ...kgo.Opt) *kgo.Client {
	r.t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(r.addr), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	must(r.t, err)
	r.t.Cleanup(client.Close)
	return client
}

func (r *rig) newTopic(partitions int32) string {
	r.t.Helper()
	name := unique()
	create := kmsg.NewPtrCreateTopicsRequest()
	create.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: partitions, ReplicationFactor: -1}}
	resp, err := create.RequestWith(r.t.Context(), r.client)
	must(r.t, err)
	must(r.t, kerr.ErrorForCode(resp.Topics[0].ErrorCode))
	if r.fake == nil {
		r.t.Cleanup(func() {
			remove := kmsg.NewPtrDeleteTopicsRequest()
			remove.TopicNames, remove.Topics = []string{name}, []kmsg.DeleteTopicsRequestTopic{{Topic: &name}}
			_, err := remove.RequestWith(context.Background(), r.client)
			must(r.t, err)
		})
	}
	return name
}

// record has id as its message-id and as its value. All records share one key.
func (r *rig) record(partition int32, id string) *kgo.Record {
	return &kgo.Record{
		Topic: r.topic, Partition: partition, Key: []byte("customer"), Value: []byte(id),
		Headers: []kgo.RecordHeader{{Key: "message-id", Value: []byte(id)}},
	}
}

func (r *rig) produce(records ...*kgo.Record) {
	r.t.Helper()
	must(r.t, r.client.ProduceSync(r.t.Context(), records...).FirstErr())
}

func (r *rig) publish(partition int32, ids ...string) {
	r.t.Helper()
	var records []*kgo.Record
	for _, id := range ids {
		records = append(records, r.record(partition, id))
	}
	r.produce(records...)
}

// first reads the first record of a topic.
func (r *rig) first(topic string) *kgo.Record {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	fetches := r.newClient(kgo.ConsumeTopics(topic)).PollFetches(ctx)
	must(r.t, fetches.Err())
	return fetches.Records()[0]
}

type handler = func(ctx context.Context, value string) error

func succeed(context.Context, string) error { return nil }

func failing(bad string, err error) handler {
	return func(_ context.Context, value string) error { return map[string]error{bad: err}[value] }
}

// until returns a handler that ends when release is closed, or with its context.
func until(release <-chan struct{}) handler {
	return func(ctx context.Context, _ string) error {
		select {
		case <-release:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// consumer returns a Consumer that notes each call of handle.
func (r *rig) consumer(handle handler, opts ...consumer.Option) *consumer.Consumer[*kgo.Record] {
	r.t.Helper()
	id := func(record *kgo.Record) string {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.asked = append(r.asked, time.Now())
		return r.id(record)
	}
	c, err := consumer.New(r.guard, "shipping", id, func(ctx context.Context, record *kgo.Record) error {
		r.mu.Lock()
		r.handled = append(r.handled, string(record.Value))
		r.mu.Unlock()
		return handle(ctx, string(record.Value))
	}, append([]consumer.Option{consumer.Backoff(2*delay, 2*delay), consumer.Grace(0)}, opts...)...)
	must(r.t, err)
	return c
}

// A member is one call of Consume.
type member struct {
	t      *testing.T
	cancel context.CancelFunc
	ended  chan struct{}
	err    error
}

// join starts a member that is quick to commit and to rebalance.
func (r *rig) join(c *consumer.Consumer[*kgo.Record], opts ...kgo.Opt) *member {
	return r.start(c, append([]kgo.Opt{
		kgo.ConsumerGroup(r.group), kgo.ConsumeTopics(r.topic),
		kgo.AutoCommitInterval(100 * time.Millisecond), kgo.HeartbeatInterval(100 * time.Millisecond),
	}, opts...)...)
}

func (r *rig) start(c *consumer.Consumer[*kgo.Record], opts ...kgo.Opt) *member {
	ctx, cancel := context.WithCancel(r.t.Context())
	m := &member{t: r.t, cancel: cancel, ended: make(chan struct{})}
	go func() {
		defer close(m.ended)
		m.err = oncekafka.Consume(ctx, c, append(opts, kgo.SeedBrokers(r.addr))...)
	}()
	r.t.Cleanup(func() { _ = m.wait() })
	return m
}

func (m *member) wait() error {
	m.t.Helper()
	select {
	case <-m.ended:
	case <-time.After(patience):
		m.t.Fatal("Consume did not return")
	}
	return m.err
}

func (m *member) stop() {
	m.t.Helper()
	m.cancel()
	must(m.t, m.wait())
}

func (r *rig) seen() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.handled)
}

func (r *rig) awaitSeen(value string) {
	r.t.Helper()
	eventually(r.t, "the handler has seen "+value, func() bool { return slices.Contains(r.seen(), value) })
}

func (r *rig) expectSeen(want string) {
	r.t.Helper()
	if got := strings.Join(r.seen(), " "); got != want {
		r.t.Fatalf("the handler has seen %q, want %q", got, want)
	}
}

func (r *rig) committed(partition int32) int64 {
	r.t.Helper()
	fetch := kmsg.NewPtrOffsetFetchRequest()
	fetch.Group = r.group
	resp, err := fetch.RequestWith(r.t.Context(), r.client)
	must(r.t, err)
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			if p.Partition == partition {
				return p.Offset
			}
		}
	}
	return none
}

func (r *rig) awaitCommit(partition int32, offset int64) {
	r.t.Helper()
	eventually(r.t, "the offset is committed", func() bool { return r.committed(partition) >= offset })
	r.expectCommit(partition, offset)
}

func (r *rig) expectCommit(partition int32, offset int64) {
	r.t.Helper()
	if got := r.committed(partition); got != offset {
		r.t.Fatalf("partition %d is committed at %d, want %d", partition, got, offset)
	}
}

// members counts the members of the group, or returns -1 while it rebalances.
func (r *rig) members() int {
	r.t.Helper()
	describe := kmsg.NewPtrDescribeGroupsRequest()
	describe.Groups = []string{r.group}
	resp, err := describe.RequestWith(r.t.Context(), r.client)
	must(r.t, err)
	if g := resp.Groups[0]; g.State == "Stable" || g.State == "Empty" {
		return len(g.Members)
	}
	return -1
}

// keepsTrying checks that a record is tried again and again, and never at once. A
// slow machine only widens the gaps.
func (r *rig) keepsTrying() {
	r.t.Helper()
	var times []time.Time
	eventually(r.t, "the record was tried several times", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		times = slices.Clone(r.asked)
		return len(times) >= 6
	})
	if gap := times[len(times)-1].Sub(times[len(times)-3]); gap < 2*delay {
		r.t.Fatalf("two pauses took %v, want at least %v", gap, 2*delay)
	}
}
