package formats

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/outbox"
	"github.com/onceward/onceward/store/sqlitestore"
	"github.com/onceward/onceward/store/sqlstore"
	"github.com/onceward/onceward/test/harness"
)

const (
	outboxTable = "onceward_records_outbox"
	outboxFile  = "outbox.sqlite"
)

func TestOutboxSchema1OpensWhole(t *testing.T) {
	openSpecimens(t, "testdata/outbox1", []specimen{
		{"sqlite", writeSQLiteOutboxes, readSQLiteOutboxes},
		{"postgres", postgres.writeOutboxes, postgres.readOutboxes},
		{"mariadb", mariaDB.writeOutboxes, mariaDB.readOutboxes},
	})
}

func openSQLiteOutboxes(t *testing.T, dir string) *sqlitestore.Store {
	store, err := sqlitestore.Open(t.Context(), filepath.Join(dir, outboxFile))
	check(t, err)
	t.Cleanup(func() { store.Close() })
	return store
}

func writeSQLiteOutboxes(t *testing.T, dir string) {
	store := openSQLiteOutboxes(t, dir)
	outboxes{t, store, store.DB(), `X'%x'`}.write(dir)
	check(t, store.Close()) // folds the write-ahead log into the file
}

func readSQLiteOutboxes(t *testing.T, dir string) {
	store := openSQLiteOutboxes(t, dir)
	outboxes{t, store, store.DB(), `X'%x'`}.read(dir)
}

func (d database) writeOutboxes(t *testing.T, dir string) {
	dsn, raw := d.connect(t)
	outboxes{t, d.open(t, dsn), raw, d.bytes}.write(dir)
	save(t, dir, sqlFile, d.dumpOutboxes(t, raw))
}

func (d database) dumpOutboxes(t *testing.T, raw *sql.DB) string {
	dump, err := sqlstore.OutboxSchema(d.dialect)
	check(t, err)
	insert, last := "INSERT INTO "+outboxTable, ""
	if d.driver == "pgx" {
		insert += " OVERRIDING SYSTEM VALUE"
		last = fmt.Sprintf("SELECT setval(pg_get_serial_sequence('%s', 'seq'), max(seq)) FROM %[1]s;\n", outboxTable)
	}
	rows, err := raw.QueryContext(t.Context(), "SELECT * FROM "+outboxTable+" ORDER BY seq")
	check(t, err)
	defer rows.Close()
	for rows.Next() {
		dump += insert + " VALUES (" + d.literals(t, rows) + ");\n"
	}
	check(t, rows.Err())
	return dump + last
}

// literals returns a row whose columns are all integers or bytes.
func (d database) literals(t *testing.T, rows *sql.Rows) string {
	columns, err := rows.Columns()
	check(t, err)
	values := make([]any, len(columns))
	for i := range values {
		values[i] = new(any)
	}
	check(t, rows.Scan(values...))
	var texts []string
	for _, value := range values {
		switch v := (*value.(*any)).(type) {
		case nil:
			texts = append(texts, "NULL")
		case []byte:
			texts = append(texts, fmt.Sprintf(d.bytes, v))
		default:
			texts = append(texts, fmt.Sprint(v))
		}
	}
	return strings.Join(texts, ", ")
}

func (d database) readOutboxes(t *testing.T, dir string) {
	dsn, raw := d.restore(t, dir)
	outboxes{t, d.open(t, dsn), raw, d.bytes}.read(dir)
}

// outboxes are two in one store, with the same events. An event's id says where it stands.
type outboxes struct {
	t     *testing.T
	store onceward.Store
	raw   *sql.DB
	bytes string // the format of a binary literal
}

var outboxNames = []string{"plain", "encrypted"}

func (o outboxes) open(name string, process func(context.Context, event) error, opts ...outbox.Option) *outbox.Outbox[event] {
	settings := []onceward.Option{onceward.Logger(nil)}
	if name == "encrypted" {
		settings = append(settings, onceward.Encrypt(encryptionKey))
	}
	g, err := onceward.New(o.store, settings...)
	check(o.t, err)
	box, err := outbox.Open(o.t.Context(), g, name, process, opts...)
	check(o.t, err)
	o.t.Cleanup(func() { box.Close() })
	return box
}

func (o outboxes) post(box *outbox.Outbox[event], id string, opts ...outbox.PostOption) {
	_, err := box.Post(o.t.Context(), event{id, "tea"}, append(opts, outbox.ID(id))...)
	check(o.t, err)
}

func (o outboxes) number(query string) (n int64) {
	check(o.t, o.raw.QueryRowContext(o.t.Context(), query).Scan(&n))
	return n
}

func (o outboxes) write(dir string) {
	const day = 24 * time.Hour
	for i, name := range outboxNames {
		box := o.open(name, func(_ context.Context, e event) error {
			if e.Order == "retrying" {
				return errors.New("the target is down")
			}
			return onceward.Permanent(errors.New("no such customer"))
		}, outbox.Backoff(day, day))
		o.post(box, "delayed", outbox.After(day))
		o.post(box, "retrying")
		o.post(box, "failed")
		o.post(box, "key-1-failed", outbox.InOrder("key"))
		o.post(box, "key-2-behind", outbox.InOrder("key"))
		harness.Eventually(o.t, "one event to be retrying, two failed and one behind", func() bool {
			return o.number("SELECT count(*) FROM "+outboxTable+" WHERE state IN (1, 2, 4) AND owner = 0") == int64(4*(i+1))
		})
		check(o.t, box.Close())

		paused := o.open(name, nil, outbox.Paused())
		o.post(paused, "pending")
		o.post(paused, "key-3-unsorted", outbox.InOrder("key"))
	}
	save(o.t, dir, listingFile, o.list())
}

func (o outboxes) list() (listing string) {
	for _, name := range outboxNames {
		for e, err := range o.open(name, nil, outbox.Paused()).List(o.t.Context()) {
			check(o.t, errors.Join(err, e.Err))
			var due int64
			if !e.Due.IsZero() {
				due = e.Due.UnixMilli()
			}
			listing += fmt.Sprintf("%s %q key=%q %s posted=%d due=%d attempts=%d reason=%q data=%q\n",
				name, e.ID, e.OrderKey, e.State, e.Posted.UnixMilli(), due, e.Attempts, e.Reason, e.Data)
		}
	}
	return listing
}

// age moves an outbox's times into the past, as if d had gone by.
func (o outboxes) age(name string, d time.Duration) {
	_, err := o.raw.ExecContext(o.t.Context(), fmt.Sprintf("UPDATE %s SET due = due - (%d), not_before = not_before - (%[2]d) WHERE box = %s",
		outboxTable, d.Milliseconds(), fmt.Sprintf(o.bytes, name)))
	check(o.t, err)
}

func (o outboxes) read(dir string) {
	checkListing(o.t, dir, o.list())
	written := time.UnixMilli(o.number("SELECT max(posted) FROM " + outboxTable))
	for _, name := range outboxNames {
		o.age(name, time.Minute-time.Since(written)) // whatever the date, it was written a minute ago
		o.deliver(name)
	}
	if left := o.list(); left != "" {
		o.t.Errorf("these are left:\n%s", left)
	}
}

func (o outboxes) deliver(name string) {
	var mu sync.Mutex
	var delivered []string // under mu
	box := o.open(name, func(ctx context.Context, e event) error {
		attempt := outbox.AttemptFrom(ctx)
		if e != (event{attempt.ID, "tea"}) {
			o.t.Errorf("%s came as %+v", attempt.ID, e)
		}
		mu.Lock()
		defer mu.Unlock()
		delivered = append(delivered, fmt.Sprint(attempt.ID, "#", attempt.Number))
		return nil
	})
	// expect waits until only so many events are left, and checks which have gone since the last call.
	expect := func(left int, inOrder bool, want ...string) {
		o.t.Helper()
		harness.Eventually(o.t, fmt.Sprint(name, " to deliver ", want), func() bool {
			stats, err := box.Stats(o.t.Context())
			return err == nil && stats.Pending+stats.Failed <= left
		})
		mu.Lock()
		defer mu.Unlock()
		if !inOrder {
			slices.Sort(delivered)
		}
		if !slices.Equal(delivered, want) {
			o.t.Errorf("%s delivered %v, want %v", name, delivered, want)
		}
		delivered = nil
	}

	o.post(box, "key-4-new", outbox.InOrder("key"))
	o.post(box, "failed") // its id is taken, so this changes nothing
	expect(7, true, "pending#1")
	check(o.t, box.Retry(o.t.Context(), "key-1-failed"))
	expect(3, true, "key-1-failed#1", "key-2-behind#1", "key-3-unsorted#1", "key-4-new#1")
	o.age(name, 48*time.Hour)
	expect(1, false, "delayed#1", "retrying#2")
	check(o.t, box.Retry(o.t.Context(), "failed"))
	expect(0, true, "failed#1")
}
