package sqlstore_test

import (
	"strings"
	"testing"

	"github.com/onceward/onceward/store/sqlstore"
)

func schemaIsCreatedByManyAtOnce(t *testing.T, d database) {
	db := d.connect(t)
	for range 3 {
		table := newTable()
		together(t, 8, func(int) error {
			store, err := sqlstore.New(t.Context(), db, d.dialect, sqlstore.Table(table))
			if err != nil {
				return err
			}
			return store.Close()
		})
		if n := number(t, db, "SELECT count(*) FROM "+table+"_schema"); n != 1 {
			t.Fatalf("the schema has %d versions", n)
		}
	}
}

func printedSchemaIsEnough(t *testing.T, d database) {
	script, err := sqlstore.Schema(d.dialect, sqlstore.Table("order")) // a keyword
	must(t, err)
	db := d.connect(t)
	for statement := range strings.SplitSeq(strings.TrimSuffix(script, ";\n"), ";\n") {
		run(t, db, statement)
	}
	must(t, d.replica(t, "order").write(t.Context(), 0, record("k", 1)))

	run(t, db, "UPDATE order_schema SET version = 2")
	if _, err := sqlstore.New(t.Context(), db, d.dialect, sqlstore.Table("order")); err == nil || !strings.Contains(err.Error(), "newer") {
		t.Errorf("a newer schema gave %v", err)
	}
}

func needsNoRightToCreate(t *testing.T, d database) {
	owner := d.replica(t, newTable())
	app := d.asApp(t, owner, "SELECT, INSERT, UPDATE, DELETE").replica(t, owner.table)
	must(t, app.write(t.Context(), 0, record("k", 1)))
	must(t, app.hold(t, 1, record("k", 2)).Commit(t.Context(), record("k", 3)))
	if _, err := sqlstore.New(t.Context(), app.db, d.dialect); err == nil {
		t.Error("the user may create tables, so this proves nothing")
	}
}

// asApp returns the database as a new user sees it, who has only these rights on owner's table.
func (d database) asApp(t *testing.T, owner replica, rights string) database {
	name := newTable()
	user := name
	if d.driver == "mysql" {
		user = name + "@localhost, " + name + "@'127.0.0.1'"
	}
	run(t, owner.db, "CREATE USER "+user)
	run(t, owner.db, "GRANT "+rights+" ON "+owner.table+" TO "+user)
	run(t, owner.db, "GRANT SELECT ON "+owner.table+"_schema TO "+user)
	d.dsn = strings.NewReplacer("postgres@", name+"@", "root@", name+"@").Replace(d.dsn)
	return d
}

func failedSweepIsLogged(t *testing.T, d database) {
	owner := d.replica(t, newTable())
	must(t, owner.Close()) // so that it sweeps nothing
	owner.fill(t, d, 1, "false", "n")
	app := d.asApp(t, owner, "SELECT, INSERT, UPDATE").replica(t, owner.table)
	eventually(t, "the error is logged", func() bool { return strings.Contains(app.log.String(), "denied") })
}
