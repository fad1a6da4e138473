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

// Insert commits events, in no promised order, and skips those whose id is taken. It returns
// the claims of those that were inserted as claimed. If it cannot find those, they run after a lease.
func (t *Table) Insert(ctx context.Context, events ...Event) ([]Claim, error) {
	rows := make([]newRow, len(events))
	var size int64
	var claimed [][]byte
	for i, e := range events {
		rows[i], size = t.newRow(e), size+int64(len(e.Data))
		if e.owner != 0 {
			claimed = append(claimed, rows[i].id)
		}
	}
	// In one order everywhere, so that two batches with the same ids do not deadlock.
	slices.SortStableFunc(rows, func(a, b newRow) int { return bytes.Compare(a.id, b.id) })
	text, args := t.dialect.insert(rows, false)
	statement := database.Statement{SQL: t.expand(text), Args: args, Adds: size, Action: "post", Box: string(t.box)}
	seqs := map[int64]int64{} // by owner
	scan := func(rows *sql.Rows) error {
		var owner, seq int64
		err := rows.Scan(&owner, &seq)
		seqs[owner] = seq
		return err
	}
	if claimed != nil && t.db.Kind() == database.PostgreSQL {
		statement.SQL, statement.Returned = statement.SQL+` RETURNING owner, seq`, scan
	}
	inserted, err := t.db.Exec(ctx, statement)
	if err != nil || inserted == 0 || claimed == nil {
		return nil, err
	}
	if statement.Returned == nil {
		q := t.query()
		text := fmt.Sprintf(`SELECT owner, seq FROM %s WHERE box = %s AND id IS NOT NULL AND id %s`, t.from("e", "id"), q.value(t.box), q.oneOf(claimed))
		_, _ = collect(ctx, q, text, func(rows *sql.Rows) (struct{}, error) { return struct{}{}, scan(rows) })
	}
	return claimsOf(events, seqs), nil
}

func claimsOf(events []Event, seqs map[int64]int64) (claims []Claim) {
	for _, e := range events {
		if seq := seqs[e.owner]; seq != 0 && e.owner != 0 {
			claims = append(claims, Claim{Seq: seq, ID: e.ID, Attempts: 1, Strikes: 1, Data: e.Data, Started: e.Started, owner: e.owner})
		}
	}
	return claims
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
	claims := min(r.owner, 1)
	if r.lane == nil {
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
