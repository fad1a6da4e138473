package oncekafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	idHeader    = "message-id"
	maxCause    = 1 << 10
	produceTime = 30 * time.Second
)

// ID returns the header message-id, in any letter case, or the source and id of a
// CloudEvent, or else the record's place in its topic. A record's key is no id:
// many records share one.
func ID(r *kgo.Record) string {
	if id := header(r, idHeader); id != "" {
		return id
	}
	if id := header(r, "ce_id"); id != "" {
		return header(r, "ce_source") + " " + id // a source is a URI, and has no space
	}
	return position(r)
}

// position includes the time, since a topic that is made anew counts from 0 again.
func position(r *kgo.Record) string {
	return fmt.Sprintf("%s/%d/%d@%d", r.Topic, r.Partition, r.Offset, r.Timestamp.UnixMilli())
}

// header returns the last value, as Kafka's own client does.
func header(r *kgo.Record, name string) string {
	for _, h := range slices.Backward(r.Headers) {
		if strings.EqualFold(h.Key, name) {
			return string(h.Value)
		}
	}
	return ""
}

// PublishTo returns a function for consumer.DeadLetter that produces to a topic, and
// waits for the brokers. It adds the headers onceward-error and onceward-position, and
// message-id if there is none, so a dead letter that is sent back keeps its id.
//
// The topic must be one that the group does not read. The client's default
// kgo.ProducerBatchMaxBytes is less than a broker takes, so raise it.
func PublishTo(client *kgo.Client, topic string) func(context.Context, *kgo.Record, error) error {
	return func(ctx context.Context, r *kgo.Record, cause error) error {
		switch {
		case r.Topic == topic: // it would go round with no delay, and fill the topic
			return fmt.Errorf("oncekafka: the record came from %q, which is also the topic for dead letters", topic)
		case client.OptValue(kgo.RequiredAcks) == kgo.NoAck():
			return errors.New("oncekafka: a client with kgo.NoAck cannot tell that a dead letter is stored")
		}
		dead := &kgo.Record{Topic: topic, Key: r.Key, Value: r.Value}
		dead.Headers = slices.DeleteFunc(slices.Clone(r.Headers), func(h kgo.RecordHeader) bool { return strings.HasPrefix(h.Key, "onceward-") })
		add := func(name, value string) {
			dead.Headers = append(dead.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
		}
		text := cause.Error()
		add("onceward-error", strings.ToValidUTF8(text[:min(len(text), maxCause)], ""))
		add("onceward-position", position(r))
		if header(r, idHeader) == "" {
			add(idHeader, ID(r))
		}
		switch err := produce(ctx, client, dead); {
		case errors.Is(err, kerr.MessageTooLarge), errors.Is(err, kerr.RecordListTooLarge):
			return fmt.Errorf("oncekafka: the dead letter of %s has %d bytes: raise the client's kgo.ProducerBatchMaxBytes, which is %v, "+
				"and the max.message.bytes of %q, to more than that: %w",
				position(r), size([]*kgo.Record{dead}), client.OptValue(kgo.ProducerBatchMaxBytes), topic, err)
		case err != nil:
			return fmt.Errorf("oncekafka: produce to %q: %w", topic, err)
		}
		return nil
	}
}

// produce ends with ctx. ProduceSync does not, once an idempotent client has sent the record.
func produce(ctx context.Context, client *kgo.Client, r *kgo.Record) error {
	ctx, cancel := context.WithTimeout(ctx, produceTime)
	defer cancel()
	answer := make(chan error, 1)
	client.Produce(ctx, r, func(_ *kgo.Record, err error) { answer <- err })
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
