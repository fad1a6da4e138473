package wal

import (
	"cmp"
	"slices"

	"github.com/onceward/onceward/journal/internal/segment"
)

// A Place orders events by their posting. No two share one, and none changes.
type Place struct{ Posted, Tag int64 }

func (p Place) compare(other Place) int {
	return cmp.Or(cmp.Compare(p.Posted, other.Posted), cmp.Compare(p.Tag, other.Tag))
}

// A View is an event as an operator saw it at one moment.
type View struct {
	Entry *Entry
	Place
	segment.Status
	// Retries counts the times that it was made pending after a failure, since Open.
	Retries int
}

func placeOf(e *Entry) Place { return Place{e.posted, int64(e.tag)} }

func (x *index) view(e *Entry) View { return View{e, placeOf(e), x.status(e), x.retries[e]} }

// View describes an event.
func (l *Log) View(e *Entry) View {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.view(e)
}

// After returns the first n unfinished events after a place, of those whose state is wanted.
// It passes over all of the index, and reads no file.
func (l *Log) After(after Place, n int, wanted func(segment.State) bool) []View {
	l.mu.Lock()
	defer l.mu.Unlock()
	var first []View
	l.each(func(e *Entry) {
		p := placeOf(e)
		if !wanted(e.state) || p.compare(after) <= 0 || (len(first) == n && p.compare(first[n-1].Place) > 0) {
			return
		}
		i, _ := slices.BinarySearchFunc(first, p, View.compare)
		first = slices.Insert(first[:min(len(first), n-1)], i, l.view(e))
	})
	return first
}

// Settle gives a failed event another state, unless it has been retried or discarded since it was seen.
func (l *Log) Settle(seen View, to segment.State) bool {
	return l.Update(seen.Entry, func(s *segment.Status) bool {
		same := s.State == segment.Failed && l.retries[seen.Entry] == seen.Retries
		*s = segment.Status{State: to}
		return same
	})
}
