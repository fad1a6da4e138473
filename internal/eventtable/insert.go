package eventtable

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/internal/wire"
)

// An Event is one that is being posted.
type Event struct {
	ID       string
	OrderKey string // empty for none
	Delay    time.Duration
	Data     []byte
	// Started, if set, asks that a claimed event start with no worker, and is told that it has.
	Started *atomic.Bool

	owner int64
}

// Claimed returns the event as one that its poster holds from the start, which saves a
// commit. It must have no order key and no delay.
func (e Event) Claimed(lease time.Duration) Event {
	e.owner, e.Delay = newToken(), lease
	return e
}

// IsClaimed reports whether e came from [Event.Claimed].
func (e Event) IsClaimed() bool { return e.owner != 0 }

// ClaimsOf returns the claims of events that were inserted as claimed, less those whose id was taken.
func (t *Table) ClaimsOf(ctx context.Context, events []Event) ([]Claim, error) {
	q := t.query()
	ids := make([][]byte, len(events))
	for i, e := range events {
		ids[i] = []byte(e.ID)
	}
	text := fmt.Sprintf(`SELECT owner, seq FROM %s WHERE box = %s AND id IS NOT NULL AND id %s`, t.from("e", "id"), q.value(t.box), q.oneOf(ids))
	seqs := map[int64]int64{}
	_, err := collect(ctx, q, text, func(rows *sql.Rows) (owner int64, err error) {
		var seq int64
		err = rows.Scan(&owner, &seq)
		seqs[owner] = seq
		return owner, err
	})
	var claims []Claim
	for _, e := range events {
		if seq := seqs[e.owner]; seq != 0 {
			claims = append(claims, Claim{Seq: seq, ID: e.ID, Attempts: 1, Strikes: 1, Data: e.Data, Started: e.Started, owner: e.owner})
		}
	}
	return claims, err
}

// Insert commits events, in no promised order. It skips those whose id is taken, and counts the rest.
func (t *Table) Insert(ctx context.Context, events ...Event) (int64, error) {
	rows := make([]newRow, len(events))
	var size int64
	for i, e := range events {
		rows[i], size = t.newRow(e), size+int64(len(e.Data))
	}
	// In one order everywhere, so that two batches with the same ids do not deadlock.
	slices.SortStableFunc(rows, func(a, b newRow) int { return bytes.Compare(a.id, b.id) })
	statement, args := t.dialect.insert(rows, false)
	return t.db.Exec(ctx, database.Statement{SQL: t.expand(statement), Args: args, Adds: size, Action: "post", Box: string(t.box)})
}

// InsertIn adds an event to a user's transaction, unless its id is taken. It reads and
// locks no other row, so posters cannot deadlock over their order keys.
func (t *Table) InsertIn(ctx context.Context, tx database.Tx, e Event) (inserted bool, err error) {
	statement, args := t.dialect.insert([]newRow{t.newRow(e)}, true)
	n, err := tx.Exec(ctx, t.expand(statement), args...)
	return n > 0, err
}

// DataIn returns the data of the event with this id that tx sees, or nil.
func (t *Table) DataIn(ctx context.Context, tx database.Tx, id string) ([]byte, error) {
	return tx.Bytes(ctx, t.expand(t.dialect.data), t.box, []byte(id))
}

const newColumns = `(box, id, order_key, lane, state, due, not_before, posted, size, data, owner, attempts, strikes) `

type newRow struct {
	box, id, data  []byte
	orderKey, lane []byte // nil for none
	delay, owner   int64
}

func (t *Table) newRow(e Event) newRow {
	r := newRow{box: t.box, id: []byte(e.ID), data: e.Data, delay: millis(e.Delay), owner: e.owner}
	if e.OrderKey != "" {
		sum := sha256.Sum256(append(wire.AppendString(nil, t.box), e.OrderKey...))
		r.orderKey, r.lane = []byte(e.OrderKey), sum[:16]
	}
	return r
}

// args follow newColumns, less posted. The two times are offsets from now.
func (r newRow) args() []any {
	if claims := min(r.owner, 1); r.lane == nil {
		return []any{r.box, r.id, nil, nil, int64(Ready), r.delay, r.delay, len(r.data), r.data, r.owner, claims, claims}
	}
	return []any{r.box, r.id, r.orderKey, r.lane, int64(Unsorted), nil, r.delay, len(r.data), r.data, 0, 0, 0}
}

func valuesOf(rows []newRow) (values string, args []any) {
	for _, r := range rows {
		args = append(args, r.args()...)
	}
	return "VALUES" + strings.Repeat(`, (?, ?, ?, ?, ?, $now + ?, $now + ?, $now, ?, ?, ?, ?, ?)`, len(rows))[1:], args
}

// millis rounds a wait up, and adds what the clock's own rounding can take from it.
func millis(wait time.Duration) int64 {
	if wait <= 0 {
		return 0
	}
	return (wait - 1).Milliseconds() + 2
}
