package cli

import (
	"strings"
	"testing"
)

func TestSchemaIsPrintedForTheDatabaseAndTable(t *testing.T) {
	for args, want := range map[string]struct {
		code int
		text string
	}{
		"sqlite":                {exitOK, "onceward_records"},
		"postgres --table mine": {exitOK, `CREATE TABLE "mine"`},
		"mysql --table mine":    {exitOK, "`mine`"},
		"mysql --table a;b":     {exitUsage, "--table"},
		"mysql --part keys":     {exitUsage, "all, records, outbox"},
		"oracle":                {exitUsage, "sqlite, postgres or mysql"},
		"":                      {exitUsage, "sqlite, postgres or mysql"},
	} {
		if code, out := outputOf(t, strings.Fields("schema "+args)...); code != want.code || !strings.Contains(out, want.text) {
			t.Errorf("schema %s: exit code %d, and %s", args, code, out)
		}
	}
}

func TestSchemaPartsAddUpToAll(t *testing.T) {
	_, all := outputOf(t, "schema", "postgres")
	_, records := outputOf(t, "schema", "postgres", "--part", "records")
	_, events := outputOf(t, "schema", "postgres", "--part", "outbox")
	if all != records+"\n"+events || strings.Contains(records, "outbox") || !strings.HasPrefix(events, "CREATE TABLE onceward_records_outbox ") {
		t.Errorf("all:\n%s\nrecords:\n%s\noutbox:\n%s", all, records, events)
	}
}
