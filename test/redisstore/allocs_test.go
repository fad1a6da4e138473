//go:build !race

package redisstore_test

import (
	"context"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testserver"
)

// The count includes go-redis's own.
func TestAllocationsOfAWrite(t *testing.T) {
	store := open(t, testserver.Redis(t).URL)
	rec := claim(t, store, "k")
	rec.TTL = time.Hour
	const most = 19
	got := testing.AllocsPerRun(100, func() {
		old := rec.Version
		rec.Version++
		_, err := store.Swap(context.Background(), old, rec)
		must(t, err)
	})
	if got > most {
		t.Errorf("a write makes %v allocations, want at most %d", got, most)
	}
}
