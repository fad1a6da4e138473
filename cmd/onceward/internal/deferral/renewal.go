package deferral

// When an operator sends a failed request again, its age counts from then. An outbox moves the time of
// its posting. A journal's events cannot change, so that time is in a file of the folder "renewed" in
// the journal's own. The file is not synced: without it, the request only fails sooner, and is kept.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/journal"
	"github.com/onceward/onceward/outbox"
)

// IsOutbox reports whether the outbox of this name is a proxy's.
func IsOutbox(name string) bool { return strings.HasPrefix(name, boxPrefix) }

// RetryInOutbox is Retry of a proxy's outbox, after which the requests' age counts from now.
func RetryInOutbox(box *outbox.Outbox[[]byte], ctx context.Context, ids ...string) error { //nolint:revive // the shape of the method
	return inside.RetryAfresh(ctx, box, ids)
}

// journalID matches the ids that a journalQueue gives.
var journalID = regexp.MustCompile(`~[a-z2-7]{10}$`)

// RetryInJournal is Retry of the journal in dir, after which the age of those events that are a proxy's counts from now.
func RetryInJournal(ctx context.Context, j *journal.Journal[[]byte], dir string, ids ...string) error {
	var ours []string
	for _, id := range ids {
		entries, err := inside.FindInJournal[journal.Entry](ctx, j, id)
		if err != nil {
			return err
		}
		if len(entries) > 0 && entries[0].State == journal.StateFailed && journalID.MatchString(id) && hasKnownFormat(entries[0].Data) {
			ours = append(ours, id)
		}
	}
	var err error
	for _, id := range ours { // first, since a delivery can start before Retry returns
		err = errors.Join(err, renewals(dir).set(id))
	}
	if err == nil {
		err = j.Retry(ctx, ids...)
	}
	if err != nil && !errors.Is(err, journal.ErrNotSynced) {
		renewals(dir).remove(ours...)
	}
	return err
}

// renewals are those of the journal in this folder.
type renewals string

func (dir renewals) file(id string) string {
	return filepath.Join(string(dir), "renewed", digest(id, ""))
}

func (dir renewals) set(id string) error {
	err := os.Mkdir(filepath.Dir(dir.file(id)), 0o700)
	if err == nil || errors.Is(err, fs.ErrExist) {
		err = os.WriteFile(dir.file(id), []byte(time.Now().UTC().Format(time.RFC3339Nano)), 0o600)
	}
	if err != nil {
		return fmt.Errorf("the age of %q cannot be renewed: %w", id, err)
	}
	return nil
}

// get returns the zero time if there is none.
func (dir renewals) get(id string) time.Time {
	text, _ := os.ReadFile(dir.file(id))
	at, _ := time.Parse(time.RFC3339Nano, string(text))
	return at
}

func (dir renewals) remove(ids ...string) {
	for _, id := range ids {
		_ = os.Remove(dir.file(id)) // most events have none
	}
}
