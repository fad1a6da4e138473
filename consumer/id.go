package consumer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/onceward/onceward"
)

// ErrNoID means that a message cannot be told from others, since its id is empty,
// blank, or what a program prints for a missing value: null, undefined, None, <nil>,
// [object Object] or the nil UUID. [Consumer.Handle] returns it as a permanent error.
var ErrNoID = errors.New("consumer: the message has no id")

var missingValues = []string{"", "null", "undefined", "None", "<nil>", "[object Object]", "00000000-0000-0000-0000-000000000000"}

// checkID's errors all match [onceward.ErrInvalidKey].
func (c *config) checkID(id string) error {
	switch {
	case id == "":
		return fmt.Errorf("%w: %w", ErrNoID, onceward.ErrInvalidKey)
	case len(id) > onceward.MaxKey:
		return fmt.Errorf("%w: the message's id has %d bytes, over the limit of %d", onceward.ErrInvalidKey, len(id), onceward.MaxKey)
	case !c.anyID && slices.Contains(missingValues, strings.TrimSpace(id)):
		return fmt.Errorf("%w: %w: %q stands for a missing value, unless you set consumer.AnyID", ErrNoID, onceward.ErrInvalidKey, id)
	}
	return nil
}

func (c *Consumer[M]) fingerprint(msg M) []byte {
	if c.content == nil {
		return nil
	}
	digest := sha256.Sum256(c.content(msg))
	return digest[:]
}

// begin compares fingerprints only where both sides have one, so that [Fingerprint]
// can be turned on and off, and a Repository can share the ids.
func (c *config) begin(ctx context.Context, id string, fingerprint []byte) (*onceward.Call, error) {
	call, err := c.guard.Begin(ctx, c.name, id, c.claimWith(fingerprint)...)
	refusal, ok := errors.AsType[*onceward.RefusedError](err)
	switch {
	case !ok || !errors.Is(refusal.Reason, onceward.ErrMismatch):
		return call, err
	case len(fingerprint) > 0 && len(refusal.Fingerprint) > 0:
		return nil, onceward.Permanent(err)
	default:
		return c.guard.Begin(ctx, c.name, id, c.claimWith(refusal.Fingerprint)...)
	}
}

func (c *config) claimWith(fingerprint []byte) []onceward.CallOption {
	if len(fingerprint) == 0 {
		return c.claim
	}
	return append(slices.Clip(c.claim), onceward.Fingerprint(fingerprint))
}
