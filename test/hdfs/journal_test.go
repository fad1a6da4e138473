package hdfs_test

import (
	"slices"
	"testing"

	"github.com/onceward/onceward/journal"
	"github.com/onceward/onceward/test/harness"
)

func testBacklog(t *testing.T, c cluster) {
	fs := c.fs(t)
	j := c.open(t, fs, &target{down: true}, journal.SegmentSize(4096))
	events := post(t, j, "a", 80)
	must(t, j.Close())
	segments := c.files(t, fs)
	if len(segments) < 3 {
		t.Fatalf("the segments did not rotate: %q", segments)
	}

	var to target
	j = c.open(t, c.fs(t), &to, journal.SegmentSize(4096))
	same(t, "events after a restart", to.drain(t, j), events)
	harness.Eventually(t, "the finished segments to go", func() bool {
		return !slices.Contains(c.files(t, fs), segments[len(segments)-1])
	})
	must(t, j.Close())
	same(t, "files of a drained journal", c.files(t, fs), nil)
}

// With NoWait, each event is read back from a file that has grown since the last.
func testGrowingFile(t *testing.T, c cluster) {
	var to target
	j := c.open(t, c.fs(t), &to)
	var events []string
	for _, prefix := range []string{"a", "b", "c"} {
		events = append(events, post(t, j, prefix, 20)...)
		same(t, "events", to.drain(t, j), events)
	}
	must(t, j.Close())
}

func testInspect(t *testing.T, c cluster) {
	j := c.open(t, c.fs(t), &target{}, journal.Paused(), journal.SegmentSize(4096))
	for round := 1; round <= 2; round++ {
		post(t, j, "a", 15)
		snapshot, err := journal.Inspect(t.Context(), c.dir, journal.FS(c.fs(t)))
		must(t, err)
		listed := 0
		for _, err := range snapshot.List(t.Context()) {
			must(t, err)
			listed++
		}
		must(t, snapshot.Close())
		if listed != 15*round {
			t.Fatalf("listed %d events of %d", listed, 15*round)
		}
	}
	must(t, j.Close())
}
