package keys

import (
	"context"
	"errors"
	"fmt"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/rpcreply"
)

// Redact is the [Change] that erases a stored response or result. The key stays used for as long
// as it would have, and a response's status or an RPC's code is kept.
type Redact struct{}

// Check implements [Change].
func (Redact) Check(r Record) error {
	switch {
	case r.State != onceward.StateDone:
		return fmt.Errorf("it is %s, and only a key that is done can be redacted", r.State)
	case errors.Is(r.Err, onceward.ErrDamaged):
		// Its status or its error's code would be lost, and a failure could pass for a success.
		return errors.New("it is encrypted, and no key that was given opens it")
	default:
		return nil
	}
}

// Apply implements [Change].
func (c Redact) Apply(ctx context.Context, g *onceward.Guard, r Record) error {
	if err := c.Check(r); err != nil {
		return err
	}
	var stub []byte
	switch {
	case r.Status != 0:
		stub = inside.RedactedResponse(r.Status)
	case r.reply != nil:
		stub = (&rpcreply.Reply{Method: r.RPCMethod, Omitted: rpcreply.Redacted, Status: rpcreply.Status{Code: r.reply.Status.Code}}).Encode()
	}
	return inside.Redact(ctx, g, r.Entry, stub)
}

// Warnings implements [Change].
func (Redact) Warnings() []string { return nil }

func (Redact) describe(e audit.Entry) audit.Entry {
	e.Action = audit.Redact
	return e
}
