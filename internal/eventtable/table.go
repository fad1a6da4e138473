// Package eventtable keeps the events of outboxes in a SQL table. Every write is one
// statement that commits by itself and checks what it has read, so no lock outlives a
// round trip, and a process can be paused or killed between any two.
package eventtable

// A row of schema 1. Times are Unix milliseconds by the database's clock.
//
//	seq         counts up in the order of posting, and is never used again
//	box, id     the outbox's name, and the event's id. A marker (see order.go) has no id
//	order_key   what InOrder was given, or NULL
//	lane        a digest of box and order_key, or NULL
//	head        the lane, in the one row of it that may run; a unique index sees to that
//	state       see State
//	due         when the row may next be claimed: its delay, its backoff or its lease's end.
//	            In a failed row, when it failed. NULL while the row is not its lane's head
//	not_before  the end of its delay
//	posted      when it was posted
//	owner       its claim's token, or 0
//	attempts    the claims that it has had
//	strikes     the claims in a row that ended with no word; see Suspect
//	size        the length of data
//	reason      why its last attempt failed, or NULL
//	data        the event

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/onceward/onceward/internal/database"
)

const schemaVersion = 1

// A State is where a row stands. The numbers are stored.
type State int

// The states. Running is not one: a claimed row is Ready, and due when its lease ends.
const (
	Ready    State = 0
	Retrying State = 1
	Failed   State = 2
	// Unsorted is a row of a lane that nobody has looked at yet.
	Unsorted State = 3
	// Behind is a row that waits for its lane's head to go.
	Behind State = 4
)

// inlineSize is the largest event that is read along with its row.
const inlineSize = 64 << 10

// A Table is one outbox's view of the table.
type Table struct {
	db      database.DB
	dialect *dialect
	name    string
	box     []byte
	expand  func(string) string // fills in $table and $now
}

// Schema returns the tables that go with a store's table of records.
func Schema(kind database.Kind, records string) database.Schema {
	s := database.Schema{Name: nameFor(records), Version: schemaVersion}
	for _, statement := range dialects[kind].schema {
		s.Create = append(s.Create, strings.ReplaceAll(statement, "$table", s.Name))
	}
	return s
}

func nameFor(records string) string { return records + "_outbox" }

// Open creates the tables if they are missing, and checks their version.
func Open(ctx context.Context, db database.DB, box string) (*Table, error) {
	t := &Table{db: db, dialect: dialects[db.Kind()], name: nameFor(db.Table()), box: []byte(box)}
	t.expand = strings.NewReplacer("$table", t.name, "$now", t.dialect.now).Replace
	if err := db.Ensure(ctx, Schema(db.Kind(), db.Table())); err != nil {
		return nil, fmt.Errorf("table %s: %w", t.name, err)
	}
	return t, nil
}

// A query collects the arguments of a SELECT as its text is put together.
type query struct {
	*Table
	args []any
}

func (t *Table) query() *query { return &query{Table: t} }

// value returns the text that stands for an int64 or a []byte.
func (q *query) value(v any) string {
	if q.dialect.bindsQueries {
		q.args = append(q.args, v)
		return "$" + strconv.Itoa(len(q.args))
	}
	if b, ok := v.([]byte); ok {
		return fmt.Sprintf(q.dialect.bytes, b)
	}
	return fmt.Sprint(v)
}

// unseen is value for a query that runs often. Where PostgreSQL's planner can see the
// value, it plans again each time, which costs more than the query.
func (q *query) unseen(v any, postgresType string) string {
	if q.dialect.bindsQueries {
		return "(SELECT " + q.value(v) + "::" + postgresType + ")"
	}
	return q.value(v)
}

// oneOf returns what follows a column's name to say that it has one of the values.
func (q *query) oneOf(values [][]byte) string {
	var list []byte
	if q.dialect.bindsQueries {
		for _, v := range values {
			list = appendElement(list, v)
		}
		return "= ANY (" + q.value("{"+string(list[1:])+"}") + "::text::bytea[])"
	}
	for _, v := range values {
		list = append(append(list, ','), q.value(v)...)
	}
	return "IN (" + string(list[1:]) + ")"
}

// from names the table under an alias, with the index that must serve.
func (t *Table) from(alias, index string) string {
	return "$table " + alias + strings.ReplaceAll(t.dialect.useIndex, "$index", "$table_"+index)
}

// collect runs q, and returns what scan makes of each row.
func collect[T any](ctx context.Context, q *query, text string, scan func(*sql.Rows) (T, error)) (found []T, err error) {
	text = q.expand(text)
	err = q.db.Read(ctx, func(db database.Querier) error {
		found = nil
		rows, err := db.QueryContext(ctx, text, q.args...)
		if err != nil {
			return err
		}
		defer func() { _ = rows.Close() }()
		for rows.Next() {
			item, err := scan(rows)
			if err != nil {
				return err
			}
			found = append(found, item)
		}
		return rows.Err()
	})
	return found, err
}

func scanOne[T any](rows *sql.Rows) (value T, err error) {
	err = rows.Scan(&value)
	return value, err
}

// update changes those of the rows that meet a condition, and counts them.
func (t *Table) update(ctx context.Context, action string, seqs []int64, set, condition string) (int64, error) {
	return t.change(ctx, action, strings.Replace(t.dialect.update, "$set", set, 1), seqs, condition)
}

func (t *Table) remove(ctx context.Context, action string, seqs []int64, condition string) (int64, error) {
	return t.change(ctx, action, t.dialect.remove, seqs, condition)
}

// change takes its rows in one order, so that two changes do not deadlock. IS TRUE keeps
// the planner from serving the condition by an index, in place of looking each row up.
func (t *Table) change(ctx context.Context, action, statement string, seqs []int64, condition string) (int64, error) {
	if len(seqs) == 0 {
		return 0, nil
	}
	statement = strings.Replace(statement, "$seqs", join(slices.Sorted(slices.Values(seqs)), t.dialect.seqSeparator), 1)
	return t.db.Exec(ctx, database.Statement{SQL: t.expand(statement + " (" + condition + ") IS TRUE"), Action: action, Box: string(t.box)})
}

// among returns the condition that a column has one of the values.
func (t *Table) among(column string, values []int64) string {
	return fmt.Sprintf(t.dialect.among, column, join(values, ","))
}

func join(numbers []int64, separator string) string {
	var b []byte
	for i, n := range numbers {
		if i > 0 {
			b = append(b, separator...)
		}
		b = strconv.AppendInt(b, n, 10)
	}
	return string(b)
}
