package cli

import (
	"bytes"
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/internal/audit"
)

// runAudit runs an audit command that must exit with code.
func runAudit(t *testing.T, url string, code int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	if got := Run(t.Context(), append([]string{"audit", "--store", url}, args...), nil, &out, &errs); got != code {
		t.Fatalf("%q exited with %d, want %d\n%s%s", args, got, code, &out, &errs)
	}
	return out.String(), errs.String()
}

// wantAudited checks the entries that list finds, by the names that scripts see.
func wantAudited(t *testing.T, url string, flags []string, want ...string) (stderr string) {
	t.Helper()
	stdout, stderr := runAudit(t, url, exitOK, append([]string{"list", "--json"}, flags...)...)
	var entries []jsonObject
	if err := json.Unmarshal([]byte(stdout), &entries); err != nil {
		t.Fatalf("%v in %s", err, stdout)
	}
	var got []string
	for _, e := range entries {
		s := e["subject"].(jsonObject)
		fields := []any{e["actor"], e["via"], e["action"], s["kind"], s["name"], s["queue"], s["key"], s["id"], s["step"], e["verdict"], e["outcome"], e["reason"]}
		if e["by_hand"] == true {
			fields = append(fields, "by-hand")
		}
		got = append(got, strings.TrimSpace(fmt.Sprintln(slices.DeleteFunc(fields, func(v any) bool { return v == nil })...)))
	}
	if !slices.Equal(got, want) {
		t.Errorf("list %q found\n%q, want\n%q", flags, got, want)
	}
	return stderr
}

func writeAudit(t *testing.T, g *onceward.Guard, e audit.Entry) {
	t.Helper()
	if err := audit.Of(g).Do(t.Context(), e, func() error { return nil }); err != nil {
		t.Fatal(err)
	}
}

// refuseEntries has a SQLite store turn down new records.
func refuseEntries(t *testing.T, url string) {
	t.Helper()
	db, err := sql.Open("sqlite", strings.TrimPrefix(url, "sqlite:")+"?_pragma=busy_timeout(60000)")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.ExecContext(t.Context(), "CREATE TRIGGER no BEFORE INSERT ON onceward_records BEGIN SELECT RAISE(ABORT, 'no room'); END"); err != nil {
		t.Fatal(err)
	}
}

func TestAuditListFiltersAndPages(t *testing.T) {
	s := newShop(t)
	writeAudit(t, s.guard, audit.Entry{Actor: "ann", Via: audit.CLI, Action: audit.Forget, Subject: audit.Key("http", "k1")})
	writeAudit(t, s.guard, audit.Entry{Actor: "bob", Via: audit.API, Action: audit.Redact, Subject: audit.Key("http", "k2")})
	const first, second = "ann cli forget key http k1 done", "bob api redact key http k2 done"
	t.Setenv("ONCEWARD_ACTOR", "ann")
	wantAudited(t, s.url, nil, second, first)
	for _, flag := range []string{"--actor=ann", "--via=cli", "--action=forget", "--search=k1"} {
		wantAudited(t, s.url, []string{flag}, first)
	}
	for _, flag := range []string{"--outcome=unknown", "--older-than=1d", "--newer-than=1ns"} {
		wantAudited(t, s.url, []string{flag})
	}
	cursor := regexp.MustCompile(`--cursor \S+`).FindString(wantAudited(t, s.url, []string{"--limit=1"}, second))
	if stderr := wantAudited(t, s.url, append(strings.Fields(cursor), "--limit=1"), first); stderr != "" {
		t.Errorf("the last page says %q", stderr)
	}
	for _, flag := range []string{"--actor=", "--via=post", "--limit=0", "--cursor=?", "--newer-than=0", "k1"} {
		runAudit(t, s.url, exitUsage, "list", flag)
	}
	runAudit(t, "sqlite:"+filepath.Join(t.TempDir(), "mistyped.db"), exitFailure, "list")

	s.lists("")
	if stdout, _ := s.keys(exitOK, "export"); !strings.HasPrefix(stdout, `{"format":1,"end":true,"records":0}`) {
		t.Errorf("the export has entries: %s", stdout)
	}
}

func TestAuditListKeepsTextAsText(t *testing.T) {
	s := newShop(t)
	const text = "a\x1b[2J\u009b\u202e\r\n\t\xff"
	writeAudit(t, s.guard, audit.Entry{
		Actor: text, Reason: text, Verdict: audit.Happened, Status: 201, ByHand: true,
		Subject: audit.Subject{Kind: audit.KindKey, Name: text, Key: text, Path: text, Step: text},
	})
	table, _ := runAudit(t, s.url, exitOK, "list")
	array, _ := runAudit(t, s.url, exitOK, "list", "--json")
	if strings.ContainsAny(table+array, "\x1b\u009b\u202e\r\t") || strings.Count(table, "\n") != 2 || !strings.Contains(table, "happened 201 (by hand)") {
		t.Errorf("got %q and %q", table, array)
	}
	if !strings.Contains(array, `"key_base64":"`+base64.StdEncoding.EncodeToString([]byte(text))) {
		t.Errorf("the key's bytes are not in %s", array)
	}
}

func TestAuditListShowsWhatItCannotDecrypt(t *testing.T) {
	key := bytes.Repeat([]byte{7}, 32)
	m := newMailer(t, onceward.Encrypt(key))
	writeAudit(t, m.guard, audit.Entry{Actor: "ann", Reason: "private"})
	if stdout, stderr := runAudit(t, m.url, exitOK, "list", "--actor", "ann"); !strings.Contains(stdout, "unreadable") || !strings.Contains(stderr, keyFileFlag) {
		t.Errorf("got %s%s", stdout, stderr)
	}
	t.Setenv(keysVariable, base64.StdEncoding.EncodeToString(key))
	if stdout, _ := runAudit(t, m.url, exitOK, "list"); !strings.Contains(stdout, "private") {
		t.Errorf("got %s", stdout)
	}
}

func TestAuditRetentionIsRemembered(t *testing.T) {
	m := newMailer(t)
	says := func(want string, args ...string) {
		t.Helper()
		if got, _ := runAudit(t, m.url, exitOK, append([]string{"retention"}, args...)...); !strings.Contains(got, want) {
			t.Errorf("retention %q says %q, want %q", args, got, want)
		}
	}
	says("for 400d.")
	says("for ever.", "0")
	runAudit(t, m.url, exitUsage, "retention", "long")
	says("for ever.")
	m.post("a", "bad")
	m.drain()
	m.run(exitOK, []string{"discard", "mail", "a", "--audit-retention", "1d"})
	says(`"retention_seconds":86400`, "--json")
	says("for 1d.", "1d")
	says("for 1ms.", "1ms", "--actor", "ann", "--reason", "a slip")
	wantAudited(t, m.url, []string{"--action", "configure"},
		"ann cli configure setting audit retention done from 1d to 1ms; a slip",
		userName()+" cli configure setting audit retention done from for ever to 1d",
		userName()+" cli configure setting audit retention done from 400d to for ever")
}

func TestOutboxChangesAreAudited(t *testing.T) {
	m := newMailer(t)
	for _, id := range []string{"a", "b", "c"} {
		m.post(id, "bad")
	}
	m.drain()
	m.run(exitOK, []string{"discard", "mail", "--all", "--dry-run"})
	m.run(exitUsage, []string{"discard", "mail", "a", "--actor", " "})
	m.run(exitOK, []string{"discard", "mail", "a", "--reason", "sent by hand"})
	m.run(exitOK, []string{"retry", "mail", "b", "--actor", "ann"})
	wantAudited(t, m.url, nil, "ann cli retry event mail b done", userName()+" cli discard event mail a done sent by hand")

	m.drain()
	refuseEntries(t, m.url)
	m.run(exitFailure, []string{"retry", "mail", "--all"}, "0 of 2", "nothing was changed", "no room")
	m.lists("mail/b:failed mail/c:failed")
	m.run(exitOK, []string{"discard", "mail", "b"}, "Warning: the discard of b is not in the audit trail", "no room")
	m.lists("mail/c:failed")
}

func TestFlowChangesAreAudited(t *testing.T) {
	t.Parallel()
	s := newTill(t)
	s.fail("charge", errNoAnswer)
	s.fail("ship", errNoAnswer)
	s.order("o1", flow.StateParked, "charge")
	s.run(exitOK, `flows resolve checkout o1 --did-not-happen --dry-run`)
	s.run(exitOK, `flows resolve checkout o1 --happened --result "FOUND" --actor ann --reason looked`)
	s.await("o1", flow.StateParked, "ship")
	s.run(exitOK, "flows discard checkout o1 --actor bob")
	wantAudited(t, s.url, nil, "bob cli discard flow checkout o1 done", "ann cli resolve flow checkout o1 charge happened done looked by-hand")
}

func TestJournalChangesAreAuditedInTheStoreThatIsNamed(t *testing.T) {
	s, o := newShop(t), newEventFolder(t, "a", "b", "c")
	t.Setenv("ONCEWARD_STORE", s.url)
	t.Setenv("ONCEWARD_ACTOR", "ann")
	o.run(exitUsage, []string{"discard", "a", "--reason", "why"}, "needs --store")
	o.run(exitUsage, []string{"discard", "a", "--store", ""})
	o.run(exitOK, []string{"discard", "a"}, "in no audit trail")
	o.run(exitOK, []string{"discard", "b", "--store", s.url, "--reason", "why"})
	wantAudited(t, s.url, nil, "ann cli discard event "+o.dir+" b done why")

	refuseEntries(t, s.url)
	o.run(exitFailure, []string{"retry", "c", "--store", s.url}, "nothing was changed")
	o.lists("c:failed:1")
}
