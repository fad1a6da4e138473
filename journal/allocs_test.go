//go:build linux && !race

package journal_test

import (
	"context"
	"testing"

	"github.com/onceward/onceward/journal"
)

// A lone post also pays for all that a commit allocates, which concurrent posts share.
func TestAllocationsOfAPost(t *testing.T) {
	j, err := journal.Open(t.Context(), t.TempDir(), func(context.Context, []byte) error { return nil })
	must(t, err)
	defer j.Close()
	event := make([]byte, 256)
	const most = 14
	got := testing.AllocsPerRun(100, func() {
		_, err := j.Post(t.Context(), event)
		must(t, err)
	})
	if got > most {
		t.Errorf("a post makes %v allocations, want at most %d", got, most)
	}
}
