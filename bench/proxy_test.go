package bench

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/onceward/onceward/bench/internal/versus"
)

// BenchmarkProxy sends new keys through the real program, and through a ReverseProxy that guards nothing.
func BenchmarkProxy(b *testing.B) {
	const connections = 64
	through := func(b *testing.B, addr string) versus.Side {
		idle := make(chan *caller, connections)
		for range connections {
			idle <- dial(b, addr)
		}
		return func(_ context.Context, n uint64) error {
			c := <-idle
			defer func() { idle <- c }()
			return c.order(uuidOf(n), "")
		}
	}
	for _, store := range []string{"memory", "sqlite"} {
		b.Run(store, func(b *testing.B) {
			url, upstream := store+":", startUpstream(b)
			if store == "sqlite" {
				url += filepath.Join(b.TempDir(), "keys.db")
			}
			versus.Run(b, connections, through(b, startProxy(b, upstream, "--store="+url)[0]), through(b, startStockProxy(b, upstream)))
		})
	}
}
