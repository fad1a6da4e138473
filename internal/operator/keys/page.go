package keys

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/inside"
)

// A page ends, however short, with the read of the store that reaches one of these limits.
const (
	maxRecordsRead = 10_000
	maxReads       = 1024
	maxPageTime    = 2 * time.Second
	maxPageBytes   = 16 << 20 // of the results that it holds
)

const defaultLimit = 50

// A Request asks for one page of records.
type Request struct {
	Filter
	// Text, if set, is a key or its start, as a person pasted it. It replaces Filter.Prefix.
	Text string
	// Cursor is the Next of the page before, whose request had the same Filter and Text.
	Cursor string
	// Limit is the most records in the page, or 0 for 50.
	Limit int
}

// A Page can be short, or empty, and still have a next one.
type Page struct {
	Records []Record
	Next    string // empty at the end
}

// Search returns one page, for a bounded amount of work. Records whose key is exactly the text
// come before all others. A record that matches throughout a listing is on some page, and may be
// on two if the store is written meanwhile.
func Search(ctx context.Context, g *onceward.Guard, req Request) (Page, error) {
	at, err := parseCursor(req)
	if err != nil {
		return Page{}, err
	}
	p := pager{limit: cmp.Or(max(req.Limit, 0), defaultLimit), given: map[mark]bool{}, begun: time.Now()}
	for _, m := range at.given {
		p.given[m] = true
	}
	for passes := req.passes(); at.pass < len(passes); {
		if p.spent() {
			return Page{p.records, at.encode(req)}, nil
		}
		pass := passes[at.pass]
		read, next, err := inside.ListPage(ctx, g, pass.query, at.store)
		if err != nil {
			return Page{}, err
		}
		if p.take(read.([]onceward.Entry), pass, &at) {
			return Page{p.records, at.encode(req)}, nil
		}
		at = cursor{pass: at.pass, store: next}
		if next == "" {
			at.pass++
		}
	}
	return Page{Records: p.records}, nil
}

// A pager fills one page from the store's own, whose size and order it cannot choose.
type pager struct {
	records []Record
	limit   int
	given   map[mark]bool

	begun                     time.Time
	reads, recordsRead, bytes int
}

func (p *pager) full() bool { return len(p.records) == p.limit || p.bytes >= maxPageBytes }

func (p *pager) spent() bool {
	return p.full() || p.reads == maxReads || p.recordsRead >= maxRecordsRead || (p.reads > 0 && time.Since(p.begun) >= maxPageTime)
}

// take adds the entries that pass wants and no page has had. It notes in at those that have now
// been given, and reports whether others are left.
func (p *pager) take(entries []onceward.Entry, pass pass, at *cursor) (rest bool) {
	p.reads, p.recordsRead = p.reads+1, p.recordsRead+len(entries)
	slices.SortFunc(entries, func(a, b onceward.Entry) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Key, b.Key))
	})
	at.given = nil
	last := at.last
	for _, e := range entries {
		r, place := newRecord(e), placeOf(e)
		if e.State == onceward.StateAbsent || place <= at.last || !pass.wants(r) {
			continue
		}
		m := newMark([]byte(place))
		switch {
		case p.given[m]:
		case p.full():
			rest = true
			continue
		default:
			r.Exact, last = pass.exact, place
			p.records, p.bytes, p.given[m] = append(p.records, r), p.bytes+len(r.Result)+len(r.Memo), true
		}
		at.given = append(at.given, m)
	}
	if len(at.given) > maxMarks {
		at.given, at.last = nil, last
	}
	return rest
}
