package oncekafka_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/consumer"
	"github.com/onceward/onceward/contrib/oncekafka"
)

func values(r *kgo.Record, name string) (values []string) {
	for _, h := range r.Headers {
		if h.Key == name {
			values = append(values, string(h.Value))
		}
	}
	return values
}

func TestID(t *testing.T) {
	t.Parallel()
	for headers, want := range map[string]string{
		"":                                "orders/2/40@1700000000123",
		"message-id=":                     "orders/2/40@1700000000123",
		"ce_source=/shop":                 "orders/2/40@1700000000123",
		"message-id=7":                    "7",
		"Message-ID=7":                    "7",
		"message-id=6 message-id=7":       "7",
		"ce_id=7 ce_source=/shop":         "/shop 7",
		"message-id=7 ce_id=8 ce_source=": "7",
	} {
		r := &kgo.Record{Topic: "orders", Partition: 2, Offset: 40, Timestamp: time.UnixMilli(1700000000123), Key: []byte("customer")}
		for header := range strings.FieldsSeq(headers) {
			name, value, _ := strings.Cut(header, "=")
			r.Headers = append(r.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
		}
		if got := oncekafka.ID(r); got != want {
			t.Errorf("with the headers %q the id is %q, want %q", headers, got, want)
		}
	}
}

func TestRecordsWithOneKeyAndValueAllRunOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	for _, partition := range []int32{0, 0, 1} {
		r.produce(&kgo.Record{Topic: r.topic, Partition: partition, Key: []byte("customer"), Value: []byte("tea")})
	}
	for range 2 { // the second group reads them again
		r.group = unique()
		r.join(r.consumer(succeed))
		r.awaitCommit(0, 2)
		r.awaitCommit(1, 1)
		r.expectSeen("tea tea tea")
	}
}

func TestDeadLetters(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		handle      handler
		seen, cause string
	}{
		"permanent failure": {failing("7", errBad), "7", "no such item"},
		"no id":             {succeed, "", "has no id"},
		"panic":             {func(context.Context, string) error { panic("out of range") }, "7", "panic: out of range"},
		"long error":        {failing("7", onceward.Permanent(errors.New(strings.Repeat("€", 1<<19)))), "7", "€€€"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 1)
			topic := r.newTopic(1)
			if name == "no id" {
				r.id = func(*kgo.Record) string { return "" }
			}
			record := r.record(0, "7")
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: "trace"}, kgo.RecordHeader{Key: "onceward-error", Value: []byte("an earlier one")})
			r.produce(record)
			r.join(r.consumer(tc.handle, consumer.DeadLetter(oncekafka.PublishTo(r.client, topic))))
			r.awaitCommit(0, 1)
			r.expectSeen(tc.seen)

			dead := r.first(topic)
			cause := values(dead, "onceward-error")
			if len(cause) != 1 || !strings.Contains(cause[0], tc.cause) || len(cause[0]) > 1024 || !utf8.ValidString(cause[0]) {
				t.Errorf("the cause is %.2000q, want up to 1 KiB of text with %q", cause, tc.cause)
			}
			if string(dead.Key) != "customer" || string(dead.Value) != "7" || oncekafka.ID(dead) != "7" || len(values(dead, "trace")) != 1 ||
				!strings.HasPrefix(strings.Join(values(dead, "onceward-position"), ""), r.topic+"/0/0@") {
				t.Errorf("the dead letter is %q: %q, with %q", dead.Key, dead.Value, dead.Headers)
			}
		})
	}
}

func TestWithNowhereToPutItARecordStays(t *testing.T) {
	t.Parallel()
	type send = func(context.Context, *kgo.Record, error) error
	for name, broken := range map[string]func(*rig) send{
		"no dead-letter function": nil,
		"a missing topic": func(r *rig) send {
			return oncekafka.PublishTo(r.newClient(kgo.UnknownTopicRetries(0), kgo.MetadataMinAge(delay)), unique())
		},
		"the record's own topic": func(r *rig) send { return oncekafka.PublishTo(r.client, r.topic) },
		"a client that waits for no broker": func(r *rig) send {
			return oncekafka.PublishTo(r.newClient(kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite()), r.newTopic(1))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 1)
			r.publish(0, "1", "2")
			var opts []consumer.Option
			if broken != nil {
				opts = append(opts, consumer.DeadLetter(broken(r)))
			}
			m := r.join(r.consumer(failing("1", errBad), opts...))
			r.keepsTrying()
			m.stop()
			r.expectCommit(0, 0)

			topic := r.newTopic(1)
			r.join(r.consumer(failing("1", errBad), consumer.DeadLetter(oncekafka.PublishTo(r.newClient(), topic))))
			r.awaitCommit(0, 2)
			if dead := r.first(topic); string(dead.Value) != "1" {
				t.Errorf("the dead letter is %q", dead.Value)
			}
		})
	}
}

func TestAnUnansweredDeadLetterHoldsUpNoStop(t *testing.T) {
	t.Parallel()
	r := newFakeRig(t)
	r.publish(0, "1")
	var sent atomic.Bool
	r.fake.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		r.fake.KeepControl()
		sent.Store(true)
		return nil, nil, true
	})
	m := r.join(r.consumer(failing("1", errBad), consumer.DeadLetter(oncekafka.PublishTo(r.newClient(), r.newTopic(1)))))
	eventually(t, "the dead letter is on its way", sent.Load)
	m.stop()
	r.expectCommit(0, 0)
}

func TestADeadLetterSentBackRuns(t *testing.T) {
	t.Parallel()
	for name, headers := range map[string][]kgo.RecordHeader{
		"with an id":         {{Key: "message-id", Value: []byte("7")}},
		"known by its place": nil,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 1)
			topic := r.newTopic(1)
			r.produce(&kgo.Record{Topic: r.topic, Value: []byte("tea"), Headers: headers})
			var mended atomic.Bool
			r.join(r.consumer(func(context.Context, string) error {
				return map[bool]error{false: errBad}[mended.Load()]
			}, consumer.DeadLetter(oncekafka.PublishTo(r.client, topic))))
			r.awaitCommit(0, 1)

			mended.Store(true)
			dead := r.first(topic)
			if got, want := oncekafka.ID(dead), oncekafka.ID(r.first(r.topic)); got != want {
				t.Errorf("the dead letter has the id %q, want %q", got, want)
			}
			for range 2 { // the second is a duplicate of the first
				r.produce(&kgo.Record{Topic: r.topic, Value: dead.Value, Headers: dead.Headers})
			}
			r.awaitCommit(0, 3)
			r.expectSeen("tea tea")
		})
	}
}

func TestALargeRecordIsDeadLetteredOnceTheNamedSettingIsRaised(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	topic, roomy := r.newTopic(1), r.newClient(kgo.ProducerBatchMaxBytes(2<<20))
	record := &kgo.Record{Topic: r.topic, Value: make([]byte, 1_020_000)}
	_, _ = rand.Read(record.Value)
	must(t, roomy.ProduceSync(t.Context(), record).FirstErr())

	err := oncekafka.PublishTo(r.client, topic)(t.Context(), record, errBad)
	if err == nil || !strings.Contains(err.Error(), "kgo.ProducerBatchMaxBytes, which is 1000012") || !strings.Contains(err.Error(), "max.message.bytes") {
		t.Errorf("got %v", err)
	}
	r.join(r.consumer(func(context.Context, string) error { return errBad }, consumer.DeadLetter(oncekafka.PublishTo(roomy, topic))))
	r.awaitCommit(0, 1)
	if !bytes.Equal(r.first(topic).Value, record.Value) {
		t.Error("the dead letter has another value")
	}
}
