package onceward

import (
	"context"

	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/tracing"
	"github.com/onceward/onceward/internal/unanswered"
)

func init() {
	inside.SettingsOf = func(guard any) inside.Settings {
		g := guard.(*Guard)
		return inside.Settings{Store: g.store.store, Lease: g.lease, StoreTimeout: g.store.timeout, Keys: g.keys, Tracer: g.tracer}
	}
	inside.Traced = func(tracer tracing.Tracer, opts any) any {
		return guardOption(func(g *Guard) {
			g.tracer = tracer
			for _, opt := range opts.([]Option) {
				opt.applyGuard(g)
			}
		})
	}
	inside.ProviderKeyOf = func(key string) any { return callOption(func(s *settings) { s.stableKey = key }) }
	inside.Unguarded = func(call any) bool { return call.(*Call).unguarded != nil }
	inside.UnderTx = func(call any) bool { return len(call.(*Call).outerTxs()) > 0 }
	inside.WithoutCall = func(ctx context.Context) context.Context { return withoutCall{ctx} }
}

type withoutCall struct{ context.Context }

func (w withoutCall) Value(key any) any {
	switch key.(type) {
	case callKey, replayKey, unanswered.Key:
		return nil
	default:
		return w.Context.Value(key)
	}
}
