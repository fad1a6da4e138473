package sqlstore_test

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/onceward/onceward"
)

// fill inserts rows numbered from 0, up to 100,000. unfinished and expires are SQL, over that number n.
func (r replica) fill(t *testing.T, d database, rows int, unfinished, expires string) {
	const digit = "(SELECT 0 AS d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 " +
		"UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"
	key := map[string]string{"pgx": "md5(n::text)::bytea", "mysql": "md5(n)"}[d.driver]
	run(t, r.db, fmt.Sprintf(`INSERT INTO %s SELECT 'op', %s, 1, %s, 0, 0, %s, 'x' FROM (
		SELECT a.d + 10*b.d + 100*c.d + 1000*d.d + 10000*e.d AS n FROM %[5]s a, %[5]s b, %[5]s c, %[5]s d, %[5]s e) numbers WHERE n < %d`,
		r.table, key, unfinished, expires, digit, rows))
}

// reads counts the rows and index entries that r's one connection has read so far.
func (r replica) reads(t *testing.T, d database) (n int) {
	if d.driver == "pgx" {
		run(t, r.db, "SELECT pg_stat_force_next_flush()")
		return number(t, r.db, `SELECT seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes i WHERE i.relid = t.relid)
			FROM pg_stat_user_tables t WHERE relname = '`+r.table+`'`)
	}
	// Entries that fail a condition inside the index are counted only as attempts.
	_, _ = r.db.ExecContext(t.Context(), "SET GLOBAL innodb_monitor_enable = icp_attempts") // MySQL's way to count them
	return r.status(t, "Handler_read_next") + r.status(t, "Handler_icp_attempts") +
		number(t, r.db, "SELECT coalesce(sum(count), 0) FROM information_schema.innodb_metrics WHERE name = 'icp_attempts' AND version() NOT LIKE '%MariaDB%'")
}

// status is 0 for a variable that the server lacks.
func (r replica) status(t *testing.T, variable string) (n int) {
	_ = r.db.QueryRowContext(t.Context(), "SHOW SESSION STATUS LIKE '"+variable+"'").Scan(new(string), &n)
	return n
}

func (d database) loneReplica(t *testing.T, table string) replica {
	db := d.connect(t)
	db.SetMaxOpenConns(1)
	return d.replicaOn(t, db, table)
}

func listingReadsWhatItReturns(t *testing.T, d database) {
	skipIfShort(t)
	const rows, unfinished = 30000, 3000
	r := d.loneReplica(t, newTable())
	r.fill(t, d, rows, "n % 10 = 0", "NULL")
	for _, statistics := range []string{"stale", "fresh"} {
		for _, name := range []string{"", "op"} {
			before, listed := r.reads(t, d), 0
			for cursor, more := "", true; more; more = cursor != "" {
				page, next, err := r.List(t.Context(), onceward.Query{Name: name, Unfinished: true}, cursor)
				must(t, err)
				cursor, listed = next, listed+len(page)
			}
			read := r.reads(t, d) - before
			t.Logf("name %q, %s statistics: read %d to list %d", name, statistics, read, listed)
			if listed != unfinished || read < unfinished/2 || read > 3*unfinished {
				t.Fail()
			}
		}
		run(t, r.db, map[string]string{"pgx": "ANALYZE ", "mysql": "ANALYZE TABLE "}[d.driver]+r.table)
	}
}

func findingAKeyReadsLittleOfEachName(t *testing.T, d database) {
	skipIfShort(t)
	r := d.loneReplica(t, newTable())
	r.fill(t, d, 10000, "false", "NULL")
	for _, name := range []string{"a", "op", "z"} {
		must(t, r.write(t.Context(), 0, onceward.Record{Name: name, Key: "8-wanted", Version: 1}))
	}
	for _, statistics := range []string{"stale", "fresh"} {
		before := r.reads(t, d)
		page, next, err := r.List(t.Context(), onceward.Query{KeyPrefix: "8-wanted"}, "")
		must(t, err)
		if read := r.reads(t, d) - before; len(page) != 3 || next != "" || read > 100 {
			t.Errorf("%s statistics: read %d to find %d, with the cursor %q", statistics, read, len(page), next)
		}
		run(t, r.db, map[string]string{"pgx": "ANALYZE ", "mysql": "ANALYZE TABLE "}[d.driver]+r.table)
	}
}

// This is for PostgreSQL: InnoDB has no count of the deleted entries that it passes.
func sweepPassesDeletedRowsOnce(t *testing.T, d database) {
	skipIfShort(t)
	const rows = 10000
	owner := d.loneReplica(t, newTable())
	must(t, owner.Close()) // so that it sweeps nothing
	owner.fill(t, d, rows, "false", "n")
	snapshot, err := d.connect(t).BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
	must(t, err)
	defer func() { must(t, snapshot.Rollback()) }()
	must(t, snapshot.QueryRowContext(t.Context(), "SELECT count(*) FROM "+owner.table).Scan(new(int)))

	before := owner.reads(t, d)
	sweeper := d.loneReplica(t, owner.table)
	last := fmt.Sprintf("SELECT count(*) FROM %s WHERE expires = %d", owner.table, rows-1)
	eventually(t, "all are swept", func() bool { return number(t, sweeper.db, last) == 0 })
	read := sweeper.reads(t, d) - before
	t.Logf("read %d to delete %d", read, rows)
	if read < rows || read > 3*rows {
		t.Fail()
	}
}

func narrowIndexIsPointedOut(t *testing.T, d database) {
	r := d.replica(t, newTable())
	run(t, r.db, "DROP INDEX "+r.table+"_unfinished")
	run(t, r.db, "CREATE INDEX "+r.table+"_unfinished ON "+r.table+" (name) WHERE unfinished")
	_, advice, found := strings.Cut(strings.TrimSpace(d.replica(t, r.table).log.String()), "sql=")
	if !found {
		t.Fatal("there is no advice")
	}
	for statement := range strings.SplitSeq(strings.NewReplacer(`\"`, "", `"`, "").Replace(advice), ";") {
		run(t, r.db, statement)
	}
	if log := r.log.String() + d.replica(t, r.table).log.String(); log != "" {
		t.Errorf("with a wide index, the log has %s", log)
	}
}
