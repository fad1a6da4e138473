package onceward

import "github.com/onceward/onceward/internal/inside"

func init() {
	inside.ProviderKeyOf = func(key string) any { return callOption(func(s *settings) { s.stableKey = key }) }
	inside.Unguarded = func(call any) bool { return call.(*Call).unguarded != nil }
}
