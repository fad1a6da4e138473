package formats

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/journal"
	"github.com/onceward/onceward/test/harness"
)

const journalDir = "journal"

// An event's id says what becomes of it.
var eventIDs = []string{"pending-1", "done-1", "failed-1", "pending-2", "discarded-1", "done-2", "pending-3"}

type event struct{ Order, Text string }

// newEvent is long enough that compaction leaves the finished ones in their files.
func newEvent(id string) event {
	if strings.HasPrefix(id, "pending") {
		return event{id, strings.Repeat("tea ", 60)}
	}
	return event{id, "tea"}
}

func writeJournal(t *testing.T, dir string) {
	folder := filepath.Join(dir, journalDir)
	j, err := journal.Open(t.Context(), folder, func(_ context.Context, e event) error {
		switch fate, _, _ := strings.Cut(e.Order, "-"); fate {
		case "done":
			return nil
		case "pending":
			return errors.New("the target is down")
		default:
			return onceward.Permanent(errors.New("no such customer"))
		}
	}, journal.SegmentSize(400), journal.Backoff(time.Hour, time.Hour), journal.Logger(nil))
	check(t, err)
	for _, id := range eventIDs {
		_, err := j.Post(t.Context(), newEvent(id), journal.ID(id))
		check(t, err)
	}
	check(t, j.Discard(t.Context(), "discarded-1"))
	check(t, j.Close())
	check(t, os.Remove(filepath.Join(folder, "lock")))
	save(t, dir, listingFile, listEvents(t, folder))
}

func readJournal(t *testing.T, dir string) {
	folder := filepath.Join(dir, journalDir)
	checkSegments(t, folder)
	checkListing(t, dir, listEvents(t, folder))

	delivered := make(chan string, len(eventIDs))
	j, err := journal.Open(t.Context(), folder, func(ctx context.Context, e event) error {
		id := journal.AttemptFrom(ctx).ID
		if e != newEvent(id) {
			t.Errorf("%s came as %+v", id, e)
		}
		delivered <- id
		return nil
	}, journal.Backoff(time.Millisecond, time.Millisecond))
	check(t, err)
	defer j.Close()
	check(t, j.Retry(t.Context(), "failed-1"))
	harness.Eventually(t, "the journal to drain", func() bool { return j.Stats().Pending == 0 })
	check(t, j.Close())
	close(delivered)
	var got []string
	for id := range delivered {
		got = append(got, id)
	}
	slices.Sort(got)
	if want := []string{"failed-1", "pending-1", "pending-2", "pending-3"}; !slices.Equal(got, want) {
		t.Errorf("delivered %v, want %v", got, want)
	}
}

// checkSegments makes sure that finished events are there to be passed over.
func checkSegments(t *testing.T, folder string) {
	t.Helper()
	segments, err := os.ReadDir(folder)
	check(t, err)
	var all string
	for _, segment := range segments {
		all += load(t, folder, segment.Name())
	}
	if len(segments) < 3 || slices.ContainsFunc(eventIDs, func(id string) bool { return !strings.Contains(all, id) }) {
		t.Errorf("want every event, in 3 segments or more; the %d segments hold %q", len(segments), all)
	}
}

func unfinishedEvents(t *testing.T, folder string) (entries []journal.Entry) {
	t.Helper()
	snapshot, err := journal.Inspect(t.Context(), folder, journal.OnDamage(func(d journal.Damage) { t.Errorf("damage: %+v", d) }))
	check(t, err)
	defer snapshot.Close()
	for e, err := range snapshot.List(t.Context()) {
		check(t, err)
		entries = append(entries, e)
	}
	return entries
}

func listEvents(t *testing.T, folder string) string {
	t.Helper()
	var lines []string
	for _, e := range unfinishedEvents(t, folder) {
		lines = append(lines, fmt.Sprintf("%q %s posted=%d attempts=%d reason=%q data=%q\n", e.ID, e.State, e.Posted.UnixNano(), e.Attempts, e.Reason, e.Data))
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}
