package test

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/outbox"
	"github.com/onceward/onceward/test/connect"
	"github.com/onceward/onceward/test/harness"
)

// A migrated database gets its tables from onceward schema, and is used by an account that can make none.
type migrated struct {
	dialect, driver, account string
	start                    func(testing.TB, ...string) *testserver.Server
	open                     func(testing.TB, string) onceward.Store
}

func TestPrintedSchemaServesAnAccountThatCannotCreateTables(t *testing.T) {
	for name, m := range map[string]migrated{
		"postgres": {"postgres", "pgx", "app", testserver.Postgres, connect.PostgreSQL},
		"mariadb":  {"mysql", "mysql", "app@localhost, app@'127.0.0.1'", testserver.MariaDB, connect.MySQL},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m.test(t)
		})
	}
}

func (m migrated) test(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	server := m.start(t)
	owner, err := sql.Open(m.driver, server.DSN)
	check(err)
	defer owner.Close()
	migrate := func(part, table, more string) {
		script := succeed(t, "schema", m.dialect, "--part", part) + more +
			"GRANT SELECT, INSERT, UPDATE, DELETE ON " + table + " TO " + m.account + ";\n" +
			"GRANT SELECT ON " + table + "_schema TO " + m.account
		for statement := range strings.SplitSeq(script, ";\n") {
			_, err := owner.ExecContext(t.Context(), statement)
			check(err)
		}
	}
	asApp := strings.NewReplacer("postgres@", "app@", "root@", "app@").Replace

	migrate("records", "onceward_records", "CREATE USER "+m.account+";\n")
	succeed(t, "outbox", "list", "mail", "--store", server.URL) // as the owner, who could create the tables
	g, err := onceward.New(m.open(t, asApp(server.DSN)), onceward.Logger(nil))
	check(err)
	var mended atomic.Bool
	sent := make(chan string, 3)
	send := func(_ context.Context, text string) error {
		if text != "fine" && !mended.Load() {
			return onceward.Permanent(errors.New("refused"))
		}
		sent <- text
		return nil
	}
	if _, err := outbox.Open(t.Context(), g, "mail", send); err == nil || !strings.Contains(err.Error(), "denied") {
		t.Fatalf("with no tables, and no right to make them: %v", err)
	}

	migrate("outbox", "onceward_records_outbox", "")
	box, err := outbox.Open(t.Context(), g, "mail", send)
	check(err)
	defer box.Close()
	for _, text := range []string{"discarded", "retried", "fine"} {
		_, err := box.Post(t.Context(), text, outbox.ID(text), outbox.InOrder("ann"))
		check(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	check(box.Drain(ctx))
	succeed(t, "outbox", "discard", "mail", "discarded", "--store", asApp(server.URL))
	check(box.Drain(ctx))
	if failed := succeed(t, "outbox", "list", "--state", "failed", "--store", asApp(server.URL)); !strings.Contains(failed, "retried") {
		t.Errorf("the failed events are:\n%s", failed)
	}
	mended.Store(true)
	succeed(t, "outbox", "retry", "mail", "--all", "--store", asApp(server.URL))
	check(box.Drain(ctx))
	if len(sent) != 2 || <-sent != "retried" || <-sent != "fine" {
		t.Error(`want "retried" and then "fine" to be sent, and no other`)
	}
}
