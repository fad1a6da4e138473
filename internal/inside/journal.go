package inside

import "context"

// Package journal fills these in, for the proxy and the commands.
var (
	// IndexPending is a journal.Option under which [FindInJournal] finds pending events
	// too, for up to 150 more bytes of memory each.
	IndexPending any

	// JournalEntries is [FindInJournal] without its types.
	JournalEntries func(ctx context.Context, source any, id string) (entries any, err error)
)

// FindInJournal returns the failed events with this id, and reads no others.
// The source is a *journal.Journal or a *journal.Snapshot, and Entry is journal.Entry.
func FindInJournal[Entry any](ctx context.Context, source any, id string) ([]Entry, error) {
	entries, err := JournalEntries(ctx, source, id)
	return entries.([]Entry), err
}
