package onceward

import "github.com/onceward/onceward/internal/inside"

func init() {
	inside.Unguarded = func(call any) bool { return call.(*Call).unguarded != nil }
}
