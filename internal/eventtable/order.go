package eventtable

// The events of one order key make a lane, and only its head is ever due. So finding work
// never reads the rows behind a head, and posters need no lock.
//
//	posted ──▶ Unsorted ──its lane has no head, and it is the earliest──▶ head ──done──▶ marker
//	              └──its lane has a head──▶ Behind ──the same──▶ head
//
// A marker is an Unsorted row with no event. It keeps the duty to pick the next head until
// some replica has done so. No row is left Behind for ever: it was committed before its
// lane was seen to have a head, so whoever sorts that head's marker sees it.

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
)

// SortPage is the most rows that [Table.Unsorted] reads.
const SortPage = 128

func (t *Table) toMarker() string {
	return fmt.Sprintf(`state = %d, id = NULL, head = NULL, due = NULL, owner = 0, reason = NULL, size = 0, data = `+t.dialect.bytes, Unsorted, []byte{})
}

// A Sorting is what some Unsorted rows call for.
type Sorting struct {
	// Heads are to run next in their lanes, and Behind are to wait.
	Heads, Behind []int64
	// Markers can go once the Heads are promoted.
	Markers []int64
	// Next is where the next page starts, or nil after the last.
	Next []byte
	// Crowded says that one lane filled the page.
	Crowded bool
}

// Unsorted reads a page of the lanes after the given one. The next page starts with the
// next lane, so that no lane, however long, keeps the others waiting.
func (t *Table) Unsorted(ctx context.Context, after []byte) (Sorting, error) {
	const hasHead, isEmpty = 0, -1
	type row struct {
		seq, first int64 // the earliest event in its lane, or one of the above
		lane       []byte
		marker     bool
	}
	q := t.query()
	text := fmt.Sprintf(`SELECT seq, lane, id IS NULL, coalesce(
			(SELECT %d FROM %s WHERE h.head = e.lane),
			(SELECT f.seq FROM %s WHERE (f.id IS NOT NULL) IS TRUE AND %s), %d)
		FROM (SELECT seq, lane, id FROM %s WHERE box = %s AND state = %d AND lane > %s ORDER BY lane `+t.dialect.limit+`) e
		ORDER BY lane LIMIT %d`,
		hasHead, t.from("h", "head"), t.from("f", "lane"), t.dialect.inLane, isEmpty,
		t.from("u", "new"), q.value(t.box), Unsorted, q.value(append([]byte{}, after...)), q.value(int64(SortPage)), SortPage)
	rows, err := collect(ctx, q, text, func(rows *sql.Rows) (r row, err error) {
		err = rows.Scan(&r.seq, &r.lane, &r.marker, &r.first)
		return r, err
	})
	if err != nil {
		return Sorting{}, err
	}

	var s Sorting
	for i, r := range rows {
		if r.first > 0 && (i == 0 || rows[i-1].first != r.first) {
			s.Heads = append(s.Heads, r.first)
		}
		if r.marker {
			s.Markers = append(s.Markers, r.seq)
		} else if r.first == hasHead {
			s.Behind = append(s.Behind, r.seq)
		}
	}
	if len(rows) == SortPage {
		s.Next = rows[len(rows)-1].lane
		s.Crowded = bytes.Equal(rows[0].lane, s.Next)
	}
	return s, nil
}

// Promote makes rows the heads of their lanes. It fails if another replica has just
// picked a different head for one of them.
func (t *Table) Promote(ctx context.Context, seqs []int64) error {
	set := fmt.Sprintf(`state = %d, head = lane, due = CASE WHEN not_before > $now THEN not_before ELSE $now END`, Ready)
	_, err := t.update(ctx, "sorting", seqs, set, fmt.Sprintf(`state >= %d AND id IS NOT NULL`, Unsorted))
	return err
}

// PutBehind takes rows out of sight, unless they have been promoted since they were read.
func (t *Table) PutBehind(ctx context.Context, seqs []int64) error {
	_, err := t.update(ctx, "sorting", seqs, fmt.Sprintf(`state = %d`, Behind), fmt.Sprintf(`state = %d AND id IS NOT NULL`, Unsorted))
	return err
}

// RemoveMarkers deletes markers whose duty is done.
func (t *Table) RemoveMarkers(ctx context.Context, seqs []int64) error {
	_, err := t.remove(ctx, "sorting", seqs, `id IS NULL`)
	return err
}
