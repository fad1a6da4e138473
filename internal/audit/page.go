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
	Actor   string
	Action  Action
	Via     Via
	Outcome Outcome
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
			(f.Outcome == "" || f.Outcome == e.Outcome) &&
			slices.ContainsFunc([]string{s.Name, s.Key, s.Caller, s.Path, s.Step, e.Reason}, hasText)
}

// Page returns up to limit entries that match, newest first, and the URL-safe cursor of the next page.
// The empty cursor starts a listing and ends it. No entry comes twice. Where the store lists in order,
// a filtered page can be short or empty before the end. Elsewhere each page reads the whole trail.
func (t *Trail) Page(ctx context.Context, f Filter, cursor string, limit int) (entries []Entry, next string, err error) {
	at, err := parseCursor(cursor)
	if err != nil {
		return nil, "", err
	}
	read := t.sift
	if t.InOrder {
		read = t.walk
	}
	entries, at, err = read(ctx, f, at, max(limit, 1))
	return entries, at.cursor(), err
}

// NewestFirst orders entries.
func NewestFirst(a, b Entry) int { return strings.Compare(a.ID, b.ID) }

// walk reads on from a position in a store that lists in order, and returns where it stopped.
func (t *Trail) walk(ctx context.Context, f Filter, at position, limit int) (entries []Entry, _ position, _ error) {
	for range maxReads {
		records, next, err := t.Records.List(ctx, entryPrefix, at.page)
		if err != nil {
			return nil, position{}, err
		}
		for _, rec := range records {
			id := strings.TrimPrefix(rec.Key, entryPrefix)
			if id <= at.after {
				continue
			}
			if f.NewerThan > 0 && time.Since(timeOf(id)) > f.NewerThan {
				return entries, position{}, nil // the rest are older still
			}
			if e := decodeEntry(id, rec.Data, t.Keys); f.matches(e) {
				if len(entries) == limit {
					return entries, at, nil
				}
				entries = append(entries, e)
			}
			at.after = id
		}
		if next == "" {
			return entries, position{}, nil
		}
		at.page = next
	}
	return entries, at, nil
}

// sift keeps the newest entries after a position, from a store that lists in no order. It cannot
// resume within one of the store's pages, since on Redis a cursor does not give the same page twice.
func (t *Trail) sift(ctx context.Context, f Filter, at position, limit int) (entries []Entry, _ position, _ error) {
	for cursor, more := "", true; more; more = cursor != "" {
		records, next, err := t.Records.List(ctx, entryPrefix, cursor)
		if err != nil {
			return nil, position{}, err
		}
		for _, rec := range records {
			id := strings.TrimPrefix(rec.Key, entryPrefix)
			i, repeated := slices.BinarySearchFunc(entries, Entry{ID: id}, NewestFirst)
			if id <= at.after || repeated || i > limit {
				continue
			}
			if e := decodeEntry(id, rec.Data, t.Keys); f.matches(e) {
				entries = slices.Insert(entries[:min(len(entries), limit)], i, e) // one too many shows that there is a next page
			}
		}
		cursor = next
	}
	if len(entries) <= limit {
		return entries, position{}, nil
	}
	return entries[:limit], position{after: entries[limit-1].ID}, nil
}

// A position is the last id that was passed, and the store's cursor for the page from which to read on.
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
