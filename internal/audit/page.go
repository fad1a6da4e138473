package audit

import (
	"context"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"time"
)

// maxReads bounds the work of one page, in pages of the store.
const maxReads = 32

// ErrCursor means that a cursor did not come from [Trail.Page].
var ErrCursor = errors.New("the cursor is not one of the audit trail's")

// A Filter selects entries. The zero Filter selects all.
type Filter struct {
	Actor  string
	Action Action
	Via    Via
	// Text selects the entries that have it in their subject's name, key, caller, path or step, or in their reason.
	Text                 string
	OlderThan, NewerThan time.Duration
}

// matches lets an unreadable entry through all but the ages, since it may be the one that is sought.
func (f Filter) matches(e Entry) bool {
	age, s := time.Since(e.Time), e.Subject
	if (f.OlderThan > 0 && age < f.OlderThan) || (f.NewerThan > 0 && age > f.NewerThan) {
		return false
	}
	hasText := func(field string) bool { return strings.Contains(field, f.Text) }
	return e.Unreadable != "" ||
		(f.Actor == "" || f.Actor == e.Actor) && (f.Action == "" || f.Action == e.Action) && (f.Via == "" || f.Via == e.Via) &&
			slices.ContainsFunc([]string{s.Name, s.Key, s.Caller, s.Path, s.Step, e.Reason}, hasText)
}

// Page returns up to limit entries that match, newest first, and the URL-safe cursor of the next page.
// The empty cursor starts a listing and ends it. A page can be short or empty before the end. Only on
// SQL stores are the pages themselves in order. An entry can come twice while others are being written.
func (t *Trail) Page(ctx context.Context, f Filter, cursor string, limit int) (entries []Entry, next string, err error) {
	at, err := parseCursor(cursor)
	if err != nil {
		return nil, "", err
	}
	for range maxReads {
		entries, at, err = t.read(ctx, f, at, entries, max(limit, 1))
		if err != nil {
			return nil, "", err
		}
		if at == (position{}) || len(entries) >= max(limit, 1) {
			break
		}
	}
	slices.SortFunc(entries, NewestFirst)
	return entries, at.cursor(), nil
}

// NewestFirst orders entries.
func NewestFirst(a, b Entry) int { return strings.Compare(a.ID, b.ID) }

// read adds to entries from one page of the store, and returns where to go on.
func (t *Trail) read(ctx context.Context, f Filter, at position, entries []Entry, limit int) ([]Entry, position, error) {
	records, next, err := t.Records.List(ctx, entryPrefix, at.page)
	if err != nil {
		return nil, at, err
	}
	slices.SortFunc(records, func(a, b Record) int { return strings.Compare(a.Key, b.Key) })
	for _, rec := range records {
		id := strings.TrimPrefix(rec.Key, entryPrefix)
		if id <= at.after {
			continue
		}
		e := decodeEntry(id, rec.Data, t.Keys)
		if !f.matches(e) {
			continue
		}
		if len(entries) == limit {
			return entries, at, nil
		}
		entries, at.after = append(entries, e), id
	}
	return entries, position{page: next}, nil
}

// A position is the store's cursor for one of its pages, and the last id that was taken from that page.
type position struct{ page, after string }

func (p position) cursor() string {
	if p == (position{}) {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString([]byte(p.after + " " + p.page))
}

func parseCursor(cursor string) (position, error) {
	text, err := base64.RawURLEncoding.DecodeString(cursor)
	after, page, found := strings.Cut(string(text), " ")
	if err != nil || (!found && cursor != "") {
		return position{}, ErrCursor
	}
	return position{page, after}, nil
}
