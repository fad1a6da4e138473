package audit

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// MaxHistory is how many of a subject's entries [Trail.History] finds. [Trail.Page] finds all.
const MaxHistory = 32

// History returns the latest entries of one subject, newest first. It lists nothing: it costs
// one read, and one for each entry.
func (t *Trail) History(ctx context.Context, s Subject) ([]Entry, error) {
	index, err := t.Records.Get(ctx, s.historyKey())
	if err != nil || index.Version == 0 {
		return nil, err
	}
	ids, err := decodeIDs(index.Data)
	if err != nil {
		return nil, fmt.Errorf("the history cannot be read: %w", err)
	}
	entries := make([]Entry, len(ids))
	err = each(len(ids), func(i int) error {
		rec, err := t.Records.Get(ctx, entryPrefix+ids[i])
		if rec.Version != 0 {
			entries[i] = decodeEntry(ids[i], rec.Data, t.Keys)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(entries, func(e Entry) bool { return e.ID == "" }), nil
}

// addToHistory tries until it wins. Each loss is another writer's progress.
func (t *Trail) addToHistory(ctx context.Context, e Entry, ttl time.Duration) error {
	var stored Record // absent, on trust
	for {
		ids, _ := decodeIDs(stored.Data) // a damaged index starts again; its entries stay
		ids = slices.Insert(ids[:min(len(ids), MaxHistory-1)], 0, e.ID)
		rec := Record{Key: e.Subject.historyKey(), Version: newVersion(), Data: encodeIDs(ids), TTL: ttl}
		if ttl > 0 && stored.Version != 0 && (stored.TTL == 0 || stored.TTL > ttl) {
			rec.TTL = stored.TTL // it must outlive the entries of a longer retention
		}
		var err error
		stored, err = t.Records.Swap(ctx, stored.Version, rec)
		if err != nil || stored.Version == rec.Version {
			return err
		}
	}
}
