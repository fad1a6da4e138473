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
		"oracle":                {exitUsage, "sqlite, postgres or mysql"},
		"":                      {exitUsage, "sqlite, postgres or mysql"},
	} {
		if code, out := outputOf(t, strings.Fields("schema "+args)...); code != want.code || !strings.Contains(out, want.text) {
			t.Errorf("schema %s: exit code %d, and %s", args, code, out)
		}
	}
}
