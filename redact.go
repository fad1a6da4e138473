package onceward

import (
	"context"
	"time"

	"github.com/onceward/onceward/internal/inside"
)

// redact writes only kinds of record that every release reads as done, so none runs the key again.
func (g *Guard) redact(ctx context.Context, e Entry, stub []byte) error {
	i := id{e.Name, e.Key}
	stored, err := g.store.get(ctx, i)
	if err != nil {
		return storeFault(err)
	}
	old, state, _ := inspect(stored)
	if stored.Version != e.Version || state != StateDone {
		return i.changed(state)
	}
	if err := old.unseal(i, g.keys); err != nil {
		return i.refuse(ErrDamaged, e.Age, err)
	}
	end := envelope{
		flags: old.flags &^ flagSealed, attempt: old.attempt, elapsed: old.elapsed + stored.Age,
		fingerprint: old.fingerprint, note: old.note,
	}
	switch {
	case old.kind == kindFailure: // as a result that was not kept, it would pass for a success
		end.kind, end.failure = kindFailure, &PermanentError{Code: old.failure.Code, Message: inside.Redacted, roots: old.failure.roots}
	case stub != nil:
		end.kind, end.result = kindResult, stub
	default:
		end.kind, end.reason = kindNotKept, inside.Redacted
	}
	var left time.Duration
	if stored.TTL > 0 {
		left = max(stored.TTL-stored.Age, time.Millisecond)
	}
	return g.replace(ctx, e.Version, g.newRecord(i, &end, &settings{ttl: left}))
}
