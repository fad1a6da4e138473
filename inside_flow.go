package onceward

import (
	"context"
	"errors"
	"time"

	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/wire"
)

func init() { inside.Calls, inside.Records = insideCalls{}, insideRecords{} }

// Package inside describes the methods of these two.
type (
	insideCalls   struct{}
	insideRecords struct{}
)

func (insideCalls) Resumable() any { return callOption(func(s *settings) { s.resumable = true }) }

func (insideCalls) Strict() any { return callOption(func(s *settings) { s.strict = true }) }

func (insideCalls) HandOver(ctx context.Context, flow uint64) (ended func(), resumed bool, err error) {
	calls := CallFrom(ctx).resumables()
	for _, c := range calls {
		resumed = resumed || c.handover.awaitsFlow()
		err = errors.Join(err, c.handOver(ctx, flow))
	}
	return func() {
		for _, c := range calls {
			c.flowEnded(flow)
		}
	}, resumed, err
}

func (insideCalls) HandedOver(call any) (resumable, pending bool) { return call.(*Call).handedOver() }

func (insideCalls) InsistOnDoubt(call any) { call.(*Call).insistOnDoubt() }

func (insideCalls) Recorded(call any) (bool, error) {
	c := call.(*Call)
	return !c.unrecorded && !errors.Is(context.Cause(c.Context()), ErrLeaseLost), c.notKept
}

func (insideRecords) Put(ctx context.Context, guard any, r inside.Record, old uint64) (uint64, error) {
	g := guard.(*Guard)
	env := envelope{kind: kindResult, attempt: 1, fingerprint: r.Fingerprint, note: clip(r.Note, maxText), result: r.Result}
	rec := g.newRecord(id{r.Name, r.Key}, &env, &settings{})
	return rec.Version, g.replace(ctx, old, rec)
}

func (insideRecords) Expire(ctx context.Context, guard any, name, key string, ttl time.Duration) error {
	g := guard.(*Guard)
	stored, err := g.store.get(ctx, id{name, key})
	if err != nil {
		return storeFault(err)
	}
	if stored.Version == 0 || stored.TTL > 0 {
		return nil
	}
	rec := Record{Name: name, Key: key, Version: newVersion(), Data: stored.Data, Unfinished: stored.Unfinished, TTL: ttl}
	if env, err := decodeEnvelope(stored.Data); err == nil {
		env.elapsed += stored.Age
		rec.Data = env.encode()
	}
	return g.replace(ctx, stored.Version, rec)
}

func (insideRecords) Overrule(ctx context.Context, guard, entry, verdict any) error {
	return guard.(*Guard).decide(ctx, entry.(Entry), verdict.(Verdict), true)
}

func (insideRecords) HandedOver(data []byte) bool {
	env, err := decodeEnvelope(data)
	return err == nil && env.flow != 0
}

func (insideRecords) Freeze(permanent error) []byte {
	return (&envelope{kind: kindFailure, failure: freeze(permanent)}).appendTail(nil)
}

func (insideRecords) Thaw(frozen []byte) (permanent, err error) {
	env := envelope{kind: kindFailure}
	err = env.readTail(wire.NewReader(frozen))
	return env.failure, err
}
