package oncenats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	idHeader = "Onceward-Id"
	maxCause = 1 << 10
)

// ID returns the publisher's Nats-Msg-Id, or else the message's place in its
// stream. A dead letter of [PublishTo] has the id of the message that failed.
func ID(msg jetstream.Msg) string {
	if id := cmp.Or(msg.Headers().Get(jetstream.MsgIDHeader), msg.Headers().Get(idHeader)); id != "" {
		return id
	}
	meta, err := msg.Metadata()
	if err != nil {
		return ""
	}
	// The time is there since a stream that is made anew counts from 1 again.
	return fmt.Sprintf("%s/%d@%d", meta.Stream, meta.Sequence.Stream, meta.Timestamp.UnixNano())
}

// PublishTo returns a function for consumer.DeadLetter that publishes to a subject,
// and fails unless a stream has stored the message. It adds the headers
// Onceward-Error, Onceward-Subject and Onceward-Id.
//
// The dead letter has no Nats-Msg-Id, or a stream could drop it as a duplicate, on
// its way there or back. The subject must be one that the source does not read.
func PublishTo(js jetstream.JetStream, subject string) func(context.Context, jetstream.Msg, error) error {
	return func(ctx context.Context, msg jetstream.Msg, cause error) error {
		if msg.Subject() == subject { // it would go round with no delay, and fill the stream
			return fmt.Errorf("oncenats: the message came from %q, which is also the subject for dead letters", subject)
		}
		if size := msg.Headers().Get(nats.MsgSize); len(msg.Data()) == 0 && size != "" && size != "0" {
			return errors.New("oncenats: the source delivers headers only, so a dead letter would lose its body")
		}
		dead := &nats.Msg{Subject: subject, Data: msg.Data(), Header: nats.Header{}}
		for name, values := range msg.Headers() {
			if !strings.HasPrefix(name, "Nats-") { // those are orders to the first stream
				dead.Header[name] = slices.Clone(values)
			}
		}
		text := strings.Join(strings.Fields(cause.Error()), " ")
		dead.Header.Set("Onceward-Error", strings.ToValidUTF8(text[:min(len(text), maxCause)], ""))
		dead.Header.Set("Onceward-Subject", msg.Subject())
		dead.Header.Set(idHeader, ID(msg))
		switch _, err := js.PublishMsg(ctx, dead); {
		case errors.Is(err, nats.ErrMaxPayload):
			return fmt.Errorf("oncenats: the dead letter has %d bytes: raise the server's max_payload, which is %d: %w", dead.Size(), js.Conn().MaxPayload(), err)
		case err != nil:
			return fmt.Errorf("oncenats: publish to %q: %w", subject, err)
		}
		return nil
	}
}
