package eventtable

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward/internal/database"
)

// Suspect is the number of strikes from which an event may be what kills its process: this
// claim is its third in a row. Claims add no more, since its neighbours are claimed with it.
const Suspect = 3

// A Claim is a row that this process has the lease of.
type Claim struct {
	Seq     int64
	ID      string
	Ordered bool
	// Attempts and Strikes count this claim too.
	Attempts, Strikes int
	// Due is when the row became due, by the database's clock.
	Due int64
	// Data is nil for a large event, which [Table.Data] reads.
	Data []byte
	// Started is that of an [Event] which was inserted as claimed.
	Started *atomic.Bool

	owner int64
}

// An Outlook says what there is to do.
type Outlook struct {
	Now int64
	// Next has the earliest due time of the Ready rows, and of the Retrying ones.
	Next     [2]sql.Null[int64]
	Unsorted bool
}

// Peek reads one entry from each of three indexes.
func (t *Table) Peek(ctx context.Context) (Outlook, error) {
	q := t.query()
	box := q.unseen(t.box, "bytea")
	next := func(state State) string {
		return fmt.Sprintf(`(SELECT due FROM %s WHERE box = %s AND state = %d AND due IS NOT NULL ORDER BY due LIMIT 1)`, t.from("e", "due"), box, state)
	}
	text := fmt.Sprintf(`SELECT $now, %s, %s, (SELECT lane FROM %s WHERE box = %s AND state = %d ORDER BY lane LIMIT 1)`,
		next(Ready), next(Retrying), t.from("e", "new"), box, Unsorted)
	found, err := collect(ctx, q, text, func(rows *sql.Rows) (o Outlook, err error) {
		var lane []byte
		err = rows.Scan(&o.Now, &o.Next[Ready], &o.Next[Retrying], &lane)
		o.Unsorted = lane != nil
		return o, err
	})
	if err != nil {
		return Outlook{}, err
	}
	return found[0], nil
}

// A Search selects rows that are due.
type Search struct {
	State State // Ready or Retrying
	// Since passes over rows that were due earlier. While an old snapshot is open, the
	// rows that have been deleted stay at the start of the index, and would all be read.
	Since  int64
	Limit  int
	Newest bool
}

// Due finds rows to claim, the longest due first.
func (t *Table) Due(ctx context.Context, s Search) ([]Claim, error) {
	q, order := t.query(), "due"
	if s.Newest {
		order = "due DESC"
	}
	text := fmt.Sprintf(`SELECT seq, id, lane IS NOT NULL, attempts, strikes, due, CASE WHEN size <= %d THEN data END FROM %s
		WHERE box = %s AND state = %d AND due >= %s AND due <= $now ORDER BY %s `+t.dialect.limit,
		inlineSize, t.from("e", "due"), q.unseen(t.box, "bytea"), s.State, q.unseen(s.Since, "int8"), order, q.value(int64(s.Limit)))
	return collect(ctx, q, text, func(rows *sql.Rows) (c Claim, err error) {
		err = rows.Scan(&c.Seq, &c.ID, &c.Ordered, &c.Attempts, &c.Strikes, &c.Due, &c.Data)
		return c, err
	})
}

// Claim takes those of the rows that are still due. With an error it returns them
// all, since any may have been taken: release them.
func (t *Table) Claim(ctx context.Context, found []Claim, lease time.Duration) ([]Claim, error) {
	token := newToken() // plus seq, it differs for every row, so one list of owners can check many rows
	claims := slices.Clone(found)
	for i := range claims {
		c := &claims[i]
		c.owner, c.Attempts, c.Strikes = token+c.Seq, c.Attempts+1, max(c.Strikes, min(c.Strikes+1, Suspect))
	}
	set := fmt.Sprintf(`state = %d, due = $now + %d, owner = %d + seq, attempts = attempts + 1,
		strikes = CASE WHEN strikes < %d THEN strikes + 1 ELSE strikes END`, Ready, millis(lease), token, Suspect)
	seqs, _ := t.owned(claims)
	n, err := t.update(ctx, "claim", seqs, set, fmt.Sprintf(`state <= %d AND due <= $now`, Retrying))
	if err != nil {
		return claims, err
	}
	return t.stillOwned(ctx, claims, n)
}

func newToken() int64 { return 1 + rand.Int64N(1<<62) }

// Renew returns the claims whose leases it has extended. The others have passed to someone else.
func (t *Table) Renew(ctx context.Context, claims []Claim, lease time.Duration) ([]Claim, error) {
	n, err := t.updateOwned(ctx, "renewal", claims, fmt.Sprintf(`due = $now + %d`, millis(lease)))
	if err != nil {
		return nil, err
	}
	return t.stillOwned(ctx, claims, n)
}

// stillOwned asks which claims hold, unless a write has just changed them all.
func (t *Table) stillOwned(ctx context.Context, claims []Claim, changed int64) ([]Claim, error) {
	if changed == int64(len(claims)) {
		return claims, nil
	}
	q := t.query()
	seqs, _ := t.owned(claims)
	rows := t.among("seq", seqs)
	if t.dialect.bindsQueries {
		rows = fmt.Sprintf(`seq = ANY (%s::text::int8[])`, q.value("{"+join(seqs, ",")+"}"))
	}
	owners, err := collect(ctx, q, `SELECT owner FROM $table WHERE `+rows, scanOne[int64])
	if err != nil {
		return claims, err
	}
	return slices.DeleteFunc(slices.Clone(claims), func(c Claim) bool { return !slices.Contains(owners, c.owner) }), nil
}

// owned returns the claims' rows, and the condition that they are still held.
func (t *Table) owned(claims []Claim) (seqs []int64, condition string) {
	owners := make([]int64, len(claims))
	for i, c := range claims {
		seqs, owners[i] = append(seqs, c.Seq), c.owner
	}
	return seqs, t.among("owner", owners)
}

func (t *Table) updateOwned(ctx context.Context, action string, claims []Claim, set string) (int64, error) {
	seqs, condition := t.owned(claims)
	return t.update(ctx, action, seqs, set, condition)
}

// Strike counts an attempt of a suspect before it is made, and reports whether the claim holds.
func (t *Table) Strike(ctx context.Context, c Claim) (bool, error) {
	n, err := t.updateOwned(ctx, "count of crashes", []Claim{c}, `strikes = strikes + 1`)
	return n > 0, err
}

// Rewrite replaces a claimed event's data, and reports whether the claim holds.
func (t *Table) Rewrite(ctx context.Context, c Claim, data []byte) (bool, error) {
	n, err := t.updateOwned(ctx, "rewrite", []Claim{c}, fmt.Sprintf(`size = %d, data = `+t.dialect.bytes, len(data), data))
	return n > 0, err
}

// Hasten makes a row due, if it is waiting for a retry.
func (t *Table) Hasten(ctx context.Context, seq int64) error {
	_, err := t.update(ctx, "wake-up", []int64{seq}, `due = $now`, fmt.Sprintf(`state = %d AND due > $now`, Retrying))
	return err
}

// EndLeases makes the claimed rows of every outbox due, as if their leases had lapsed. It creates nothing.
func EndLeases(ctx context.Context, db database.DB) error {
	if found, err := db.Has(ctx, nameFor(db.Table())); !found {
		return err
	}
	t, err := Open(ctx, db, "")
	if err != nil {
		return err
	}
	const claimed = `owner <> 0`
	seqs, err := collect(ctx, t.query(), `SELECT seq FROM $table WHERE `+claimed, scanOne[int64])
	if err == nil {
		_, err = t.update(ctx, "lapse", seqs, `due = $now`, claimed)
	}
	return err
}

// Release gives back claims that were never attempted. Like each of the ways to end a
// claim, it leaves alone a row that has passed to someone else.
func (t *Table) Release(ctx context.Context, claims []Claim) error {
	_, err := t.updateOwned(ctx, "release", claims, fmt.Sprintf(`state = CASE WHEN attempts > 1 THEN %d ELSE %d END, due = $now, owner = 0,
		attempts = attempts - 1, strikes = CASE WHEN strikes < %d THEN strikes - 1 ELSE strikes END`, Retrying, Ready, Suspect))
	return err
}

// Postpone ends a claim whose event is to be tried again.
func (t *Table) Postpone(ctx context.Context, c Claim, wait time.Duration, reason []byte) error {
	return t.end(ctx, "postponement", c, Retrying, wait, reason)
}

// Fail ends a claim whose event is to be kept as failed.
func (t *Table) Fail(ctx context.Context, c Claim, reason []byte) error {
	return t.end(ctx, "failure", c, Failed, 0, reason)
}

func (t *Table) end(ctx context.Context, action string, c Claim, state State, wait time.Duration, reason []byte) error {
	_, err := t.updateOwned(ctx, action, []Claim{c}, fmt.Sprintf(`state = %d, due = $now + %d, owner = 0, strikes = 0, reason = `+t.dialect.bytes,
		state, millis(wait), reason))
	return err
}

// Finish ends claims whose events are done.
func (t *Table) Finish(ctx context.Context, claims []Claim) error {
	var plain, ordered []int64
	for _, c := range claims {
		if c.Ordered {
			ordered = append(ordered, c.Seq)
		} else {
			plain = append(plain, c.Seq)
		}
	}
	_, condition := t.owned(claims)
	_, err := t.drop(ctx, plain, ordered, condition)
	return err
}

// drop deletes events, and counts them. One that is its lane's head leaves a marker.
func (t *Table) drop(ctx context.Context, plain, ordered []int64, condition string) (int64, error) {
	marked, err := t.update(ctx, "removal", ordered, t.toMarker(), condition)
	if err != nil {
		return 0, err
	}
	removed, err := t.remove(ctx, "removal", plain, condition)
	return marked + removed, err
}
