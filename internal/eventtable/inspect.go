package eventtable

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/onceward/onceward/internal/database"
)

// A Row is an unfinished event, for an operator.
type Row struct {
	Seq      int64
	ID       string
	OrderKey []byte
	State    State
	Due      sql.Null[int64]
	Posted   int64
	Running  bool
	Attempts int
	Reason   []byte
	// Data is nil for a large event, which [Table.Data] reads.
	Data []byte
}

// ListPage is how many rows a list returns at a time, but for its last page.
const ListPage = 128

func (q *query) rows(ctx context.Context, from string) ([]Row, error) {
	text := fmt.Sprintf(`SELECT seq, id, order_key, state, due, posted, owner <> 0 AND due > $now, attempts, reason,
		CASE WHEN size <= %d THEN data END FROM %s`, inlineSize, from)
	return collect(ctx, q, text, func(rows *sql.Rows) (r Row, err error) {
		err = rows.Scan(&r.Seq, &r.ID, &r.OrderKey, &r.State, &r.Due, &r.Posted, &r.Running, &r.Attempts, &r.Reason, &r.Data)
		return r, err
	})
}

// Find returns the event with this id, or nil.
func (t *Table) Find(ctx context.Context, id string) (*Row, error) {
	q := t.query()
	rows, err := q.rows(ctx, fmt.Sprintf(`$table WHERE box = %s AND id = %s`, q.value(t.box), q.value([]byte(id))))
	if len(rows) == 0 {
		return nil, err
	}
	return &rows[0], err
}

// List returns the events that were posted next after a row, which is the zero Row at
// the start. An empty page is the end.
func (t *Table) List(ctx context.Context, after Row) ([]Row, error) {
	q := t.query()
	return q.rows(ctx, fmt.Sprintf(`$table WHERE seq > %s AND (box = %s AND id IS NOT NULL) IS TRUE ORDER BY seq `+t.dialect.limit,
		q.value(after.Seq), q.value(t.box), q.value(int64(ListPage))))
}

// ListFailed is [Table.List] for the failed events, in the order of their failing.
func (t *Table) ListFailed(ctx context.Context, after Row) ([]Row, error) {
	q := t.query()
	return q.rows(ctx, fmt.Sprintf(`%s WHERE box = %s AND state = %d AND due >= %s AND (due > %[4]s OR seq > %s) IS TRUE ORDER BY due, seq `+t.dialect.limit,
		t.from("e", "due"), q.value(t.box), Failed, q.value(after.Due.V), q.value(after.Seq), q.value(int64(ListPage))))
}

// Data returns an event's data, or nil if the event is gone.
func (t *Table) Data(ctx context.Context, seq int64) ([]byte, error) {
	q := t.query()
	found, err := collect(ctx, q, `SELECT data FROM $table WHERE seq = `+q.value(seq)+` AND (id IS NOT NULL) IS TRUE`, scanOne[[]byte])
	if len(found) == 0 {
		return nil, err
	}
	return found[0], err
}

// Counts are those of one moment.
type Counts struct {
	Pending, Failed int
	OldestPending   time.Duration
	Bytes           int64
}

// Count reads every event's row.
func (t *Table) Count(ctx context.Context) (Counts, error) {
	q := t.query()
	text := fmt.Sprintf(`SELECT count(CASE WHEN state <> %d THEN 1 END), count(CASE WHEN state = %[1]d THEN 1 END),
		coalesce($now - min(CASE WHEN state <> %[1]d THEN posted END), 0), coalesce(sum(size), 0)
		FROM $table WHERE box = %s AND id IS NOT NULL`, Failed, q.value(t.box))
	found, err := collect(ctx, q, text, func(rows *sql.Rows) (c Counts, err error) {
		var age int64
		err = rows.Scan(&c.Pending, &c.Failed, &age, &c.Bytes)
		c.OldestPending = time.Duration(max(age, 0)) * time.Millisecond
		return c, err
	})
	if err != nil {
		return Counts{}, err
	}
	return found[0], nil
}

// Retry makes failed rows due, with no attempts counted. It counts those that were still failed.
func (t *Table) Retry(ctx context.Context, rows []Row) (int64, error) {
	return t.retry(ctx, rows, "", isFailed)
}

// RetryAfresh is Retry, and makes now the time of their posting.
func (t *Table) RetryAfresh(ctx context.Context, rows []Row) (int64, error) {
	return t.retry(ctx, rows, afresh, isFailed)
}

// RetryFailure is Retry for one row, unless that has failed again since it was read.
func (t *Table) RetryFailure(ctx context.Context, row Row) (int64, error) {
	return t.retry(ctx, []Row{row}, "", sameFailure(row))
}

// RetryFailureAfresh is RetryFailure, and makes now the time of its posting.
func (t *Table) RetryFailureAfresh(ctx context.Context, row Row) (int64, error) {
	return t.retry(ctx, []Row{row}, afresh, sameFailure(row))
}

// DiscardFailure is Discard for one row, unless that has failed again since it was read.
func (t *Table) DiscardFailure(ctx context.Context, row Row) (int64, error) {
	plain, ordered := split([]Row{row})
	return t.drop(ctx, plain, ordered, sameFailure(row))
}

const afresh = ", posted = $now"

var isFailed = fmt.Sprintf(`state = %d`, Failed)

func sameFailure(row Row) string { return fmt.Sprintf(`%s AND due = %d`, isFailed, row.Due.V) }

func (t *Table) retry(ctx context.Context, rows []Row, more, condition string) (int64, error) {
	plain, ordered := split(rows)
	set := fmt.Sprintf(`state = %d, due = $now, attempts = 0, reason = NULL`, Ready) + more
	return t.update(ctx, "retry", append(plain, ordered...), set, condition)
}

// Discard deletes failed rows, and counts those that were still failed.
func (t *Table) Discard(ctx context.Context, rows []Row) (int64, error) {
	plain, ordered := split(rows)
	return t.drop(ctx, plain, ordered, isFailed)
}

func split(rows []Row) (plain, ordered []int64) {
	for _, r := range rows {
		if len(r.OrderKey) > 0 {
			ordered = append(ordered, r.Seq)
		} else {
			plain = append(plain, r.Seq)
		}
	}
	return plain, ordered
}

// Boxes returns the names of the outboxes that have events, in order. It creates nothing.
func Boxes(ctx context.Context, db database.DB) (names []string, err error) {
	if found, err := Exists(ctx, db); !found {
		return nil, err
	}
	t, err := Open(ctx, db, "")
	if err != nil {
		return nil, err
	}
	for last := ""; ; {
		q := t.query()
		text := fmt.Sprintf(`SELECT box FROM %s WHERE box > %s AND id IS NOT NULL ORDER BY box LIMIT 1`, t.from("e", "id"), q.value([]byte(last)))
		next, err := collect(ctx, q, text, scanOne[string])
		if len(next) == 0 || err != nil {
			return names, err
		}
		last, names = next[0], append(names, next[0])
	}
}

// Exists reports whether the database has the outboxes' tables, and creates none.
func Exists(ctx context.Context, db database.DB) (bool, error) {
	return db.Has(ctx, nameFor(db.Table()))
}
