package consumer_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/consumer"
	"github.com/onceward/onceward/store/memstore"
)

func TestAMissingValueIsNoID(t *testing.T) {
	g := guard(t, memstore.New())
	strict, lax, ids := newDesk(t, g), newDesk(t, g, consumer.AnyID()), repository(t, g)
	for _, id := range []string{" ", "\n", "null", "undefined", "None", "<nil>", "[object Object]", "00000000-0000-0000-0000-000000000000"} {
		if err := strict.Handle(t.Context(), id); !errors.Is(err, consumer.ErrNoID) || !onceward.IsPermanent(err) {
			t.Errorf("%q: got %v", id, err)
		}
		if added, err := ids.Add(t.Context(), id); added || !errors.Is(err, onceward.ErrInvalidKey) {
			t.Errorf("%q: Add gave %v, %v", id, added, err)
		}
		must(t, lax.Handle(t.Context(), id))
	}
	strict.expect("0", "0", "+")
}

func TestAFingerprintTellsTwoMessagesWithOneIDApart(t *testing.T) {
	for _, eager := range []bool{true, false} {
		g := guard(t, memstore.New())
		var seen []string
		c, err := consumer.New(g, "orders", func(msg string) string { return msg[:1] },
			func(_ context.Context, msg string) error { seen = append(seen, msg); return nil },
			consumer.Eager(eager), consumer.Fingerprint(func(msg string) []byte { return []byte(msg) }))
		must(t, err)
		must(t, errors.Join(c.Handle(t.Context(), "1 tea"), c.Handle(t.Context(), "1 tea")))
		if err := c.Handle(t.Context(), "1 milk"); !errors.Is(err, onceward.ErrMismatch) || !onceward.IsPermanent(err) {
			t.Errorf("got %v", err)
		}

		// Those with no fingerprint share the ids, both ways.
		newDesk(t, g).expect("12", "2", "++")
		is(t, false)(repository(t, g).Add(t.Context(), "1"))
		must(t, c.Handle(t.Context(), "2 rum"))
		if strings.Join(seen, ",") != "1 tea" {
			t.Errorf("the handler has seen %q", seen)
		}
	}
}
