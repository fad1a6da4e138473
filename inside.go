package onceward

import "github.com/onceward/onceward/internal/inside"

func init() {
	inside.SettingsOf = func(guard any) inside.Settings {
		g := guard.(*Guard)
		return inside.Settings{Store: g.store.store, Lease: g.lease, StoreTimeout: g.store.timeout, Keys: g.keys}
	}
	inside.ProviderKeyOf = func(key string) any { return callOption(func(s *settings) { s.stableKey = key }) }
	inside.Unguarded = func(call any) bool { return call.(*Call).unguarded != nil }
}
