package cli

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/outbox"
	"github.com/onceward/onceward/store/sqlitestore"
)

// A mailer is a service that runs its outbox, "mail", while the commands are used.
// An event that starts with "bad" fails for good, until the mailer is mended.
type mailer struct {
	t      *testing.T
	url    string
	guard  *onceward.Guard
	box    *outbox.Outbox[[]byte]
	mended atomic.Bool

	mu   sync.Mutex
	sent []string // under mu
}

func (m *mailer) check(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func newMailer(t *testing.T, opts ...onceward.Option) *mailer {
	path := filepath.Join(t.TempDir(), "app.db")
	m := &mailer{t: t, url: "sqlite:" + path}
	store, err := sqlitestore.Open(t.Context(), path)
	m.check(err)
	t.Cleanup(func() { store.Close() })
	m.guard, err = onceward.New(store, append(opts, onceward.Logger(nil))...)
	m.check(err)
	m.box, err = outbox.Open(t.Context(), m.guard, "mail", func(ctx context.Context, text []byte) error {
		if bytes.HasPrefix(text, []byte("bad")) && !m.mended.Load() {
			return onceward.Permanent(errors.New("refused " + string(text)))
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.sent = append(m.sent, outbox.AttemptFrom(ctx).ID)
		return nil
	})
	m.check(err)
	t.Cleanup(func() { m.box.Close() })
	return m
}

func (m *mailer) post(id, text string, opts ...outbox.PostOption) {
	m.t.Helper()
	_, err := m.box.Post(m.t.Context(), []byte(text), append(opts, outbox.ID(id))...)
	m.check(err)
}

// drain returns the ids of all the events that were sent.
func (m *mailer) drain() string {
	m.t.Helper()
	ctx, cancel := context.WithTimeout(m.t.Context(), time.Minute)
	defer cancel()
	m.check(m.box.Drain(ctx))
	m.mu.Lock()
	defer m.mu.Unlock()
	return strings.Join(m.sent, " ")
}

// run runs an outbox command that must exit with code, and whose output must have each of the words.
func (m *mailer) run(code int, args []string, words ...string) (stdout string) {
	m.t.Helper()
	var out, errs strings.Builder
	got := Run(m.t.Context(), append([]string{"outbox", "--store", m.url}, args...), nil, &out, &errs)
	all := out.String() + errs.String()
	if got != code || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(all, w) }) {
		m.t.Fatalf("%q exited with %d, want %d and %q:\n%s", args, got, code, words, all)
	}
	if strings.ContainsAny(all, "\x1b\u009b") {
		m.t.Errorf("%q printed a control character: %q", args, all)
	}
	return out.String()
}

func (m *mailer) json(args ...string) (views []settledOutboxView) {
	m.t.Helper()
	m.check(json.Unmarshal([]byte(m.run(exitOK, append(args, "--json"))), &views))
	return views
}

func (m *mailer) lists(want string, args ...string) {
	m.t.Helper()
	var found []string
	for _, v := range m.json(append([]string{"list"}, args...)...) {
		found = append(found, fmt.Sprintf("%s/%s:%s", v.Outbox, v.ID, v.State))
	}
	if got := strings.Join(found, " "); got != want {
		m.t.Errorf("list %q found %q, want %q", args, got, want)
	}
}

func TestOutboxListShowsEveryOutbox(t *testing.T) {
	m := newMailer(t)
	m.post("a", "bad address", outbox.InOrder("ann"))
	m.post("b", "private", outbox.InOrder("ann"))
	m.post("c", "done")
	m.drain()
	other, err := outbox.Open[[]byte](t.Context(), m.guard, "later", nil, outbox.Paused())
	m.check(err)
	defer other.Close()
	_, err = other.Post(t.Context(), []byte("private"), outbox.ID("d"), outbox.After(time.Hour))
	m.check(err)

	t.Setenv("ONCEWARD_STATE", "failed")
	t.Setenv("ONCEWARD_DATA", "true")
	m.lists("later/d:pending mail/a:failed mail/b:pending")
	m.lists("mail/a:failed", "--state", "failed")
	m.lists("mail/b:pending", "mail", "--state", "pending")
	m.lists("", "mial")
	m.run(exitOK, []string{"list", "mial"}, "those that have: later, mail")
	if table := m.run(exitOK, []string{"list"}, "refused bad address", "queued", " in ", "ann"); strings.Contains(table, "private") {
		t.Errorf("a payload is shown without --data:\n%s", table)
	}
	m.run(exitOK, []string{"list", "--data"}, "private")
	if v := m.json("list", "later", "--data")[0]; *v.Data != "private" || *v.Size != 7 || v.Due.Sub(v.Posted).Round(time.Minute) != time.Hour {
		t.Errorf("got %+v", v)
	}
}

func TestOutboxRetryAndDiscardReachTheRunningService(t *testing.T) {
	m := newMailer(t)
	m.post("a1", "bad", outbox.InOrder("ann"))
	m.post("a2", "fine", outbox.InOrder("ann"))
	m.post("b1", "bad", outbox.InOrder("bob"))
	m.post("b2", "fine", outbox.InOrder("bob"))
	m.drain()
	m.mended.Store(true)

	t.Setenv("ONCEWARD_ALL", "true")
	m.run(exitUsage, []string{"discard"}, "name an outbox")
	m.run(exitUsage, []string{"discard", "mail"}, "either ids or --all")
	m.run(exitUsage, []string{"discard", "mail", "a1", "--all"}, "either ids or --all")
	m.run(exitUsage, []string{"discard", "", "--all"}, "empty")
	m.run(exitFailure, []string{"discard", "mail", "a1", "a2", "zz"}, "a2 is pending", "the id zz", "nothing was changed")
	m.run(exitFailure, []string{"discard", "mial", "a1"}, "mial has no events", "nothing was changed")
	m.run(exitOK, []string{"discard", "mail", "--all", "--dry-run"}, "a1: would be discarded", "b1: would be discarded")
	m.lists("mail/a1:failed mail/a2:pending mail/b1:failed mail/b2:pending")

	m.run(exitOK, []string{"discard", "mail", "a1"}, "a1: discarded, so that later events of the order key ann run without it")
	if sent := m.drain(); sent != "a2" {
		t.Errorf("sent %q after a discard", sent)
	}
	if views := m.json("retry", "mail", "b1", "b1"); len(views) != 1 || views[0].Outcome != "requeued" || views[0].Reason != "refused bad" {
		t.Errorf("got %+v", views)
	}
	if sent := m.drain(); sent != "a2 b1 b2" {
		t.Errorf("sent %q after a retry", sent)
	}
	m.run(exitOK, []string{"retry", "mail", "--all"}, "Nothing was changed")
}

func TestOutboxDiscardAllSparesEventsThatFailAsAResult(t *testing.T) {
	m := newMailer(t)
	m.post("first", "bad", outbox.InOrder("ann"))
	m.post("second", "bad", outbox.InOrder("ann"))
	m.drain()
	for i := range settleBatch {
		m.post(fmt.Sprint(i), "bad")
	}
	m.drain()
	if views := m.json("discard", "mail", "--all"); len(views) != settleBatch+1 {
		t.Errorf("discarded %d events", len(views))
	}
	m.drain()
	m.lists("mail/second:failed")
}

func TestOutboxSettlementSaysHowFarItGot(t *testing.T) {
	m := newMailer(t)
	for i := range settleBatch + 2 {
		m.post(fmt.Sprint(i), "bad")
	}
	m.drain()
	s := &outboxSettlement{outboxOptions: &outboxOptions{}, all: true, done: "discarded"}
	s.apply = func(box *outbox.Outbox[[]byte], ctx context.Context, ids ...string) error {
		if len(ids) < settleBatch { // another operator is quicker
			m.check(m.box.Discard(ctx, ids[0]))
		}
		return box.Discard(ctx, ids...)
	}
	var out strings.Builder
	cmd := &cobra.Command{}
	cmd.SetContext(t.Context())
	cmd.SetOut(&out)
	addAuditFlags(cmd)
	err := s.settle(cmd, outboxes{m.guard, []string{"mail"}}, "mail", nil)
	if lines := strings.Count(out.String(), ": discarded"); lines != settleBatch || !strings.Contains(fmt.Sprint(err), "256 of 258") {
		t.Errorf("reported %d events, and %v", lines, err)
	}
	if left := m.json("list"); len(left) != 1 {
		t.Errorf("left %+v", left)
	}
	for outcome, want := range map[string]int{"done": settleBatch, "changed": 2} {
		if entries, _ := runAudit(t, m.url, exitOK, "list", "--json", "--outcome", outcome); strings.Count(entries, `"subject"`) != want {
			t.Errorf("want %d entries that are %s, got %s", want, outcome, entries)
		}
	}
}

func TestOutboxTextStaysText(t *testing.T) {
	m := newMailer(t)
	const id = "\x1b[2J\xff"
	m.post(id, "bad\x1b[0m\u009b\n", outbox.InOrder("\x1b%s"))
	m.drain()
	if table := m.run(exitOK, []string{"list", "--data"}, `"\x1b[2J\xff"`); strings.Count(table, "\n") != 2 {
		t.Errorf("one event took more than a row:\n%s", table)
	}
	if v := m.json("list", "--data")[0]; v.IDBase64 != base64.StdEncoding.EncodeToString([]byte(id)) {
		t.Errorf("got %+v", v)
	}
	m.run(exitFailure, []string{"discard", "\x1b", id})
	m.run(exitFailure, []string{"discard", "mail", "\x1b"})
	m.run(exitOK, []string{"discard", "mail", `"\x1b[2J\xff"`}, "discarded", `"\x1b%s"`)
	m.lists("")
}

func TestOutboxPayloadsNeedTheKeyAndRetryDoesNot(t *testing.T) {
	key := bytes.Repeat([]byte{7}, 32)
	m := newMailer(t, onceward.Encrypt(key))
	m.post("a", "bad secret")
	m.drain()
	if table := m.run(exitOK, []string{"list", "--data"}, "1 of the events cannot be read", keysVariable); strings.Contains(table, "secret") {
		t.Errorf("with no key:\n%s", table)
	}
	if v := m.json("list", "--data")[0]; v.Unreadable == "" || v.Data != nil || v.Size != nil {
		t.Errorf("with no key: %+v", v)
	}
	m.run(exitOK, []string{"retry", "mail", "a"}, "requeued")
	m.drain()
	t.Setenv(keysVariable, base64.StdEncoding.EncodeToString(key))
	if v := m.json("list", "--data")[0]; v.Unreadable != "" || *v.Data != "bad secret" || v.Reason != "refused bad secret" {
		t.Errorf("with the key: %+v", v)
	}
}

func TestOutboxCommandsCreateNoTables(t *testing.T) {
	keysOnly := newShop(t).url
	foreign := "sqlite:" + filepath.Join(t.TempDir(), "other.db")
	for url, code := range map[string]int{keysOnly: exitOK, foreign: exitFailure} {
		m := &mailer{t: t, url: url}
		db, err := sql.Open("sqlite", strings.TrimPrefix(url, "sqlite:")+"?_pragma=busy_timeout(60000)")
		m.check(err)
		defer db.Close()
		_, err = db.ExecContext(t.Context(), "CREATE TABLE orders (id TEXT)")
		m.check(err)
		tables := func() (names string) {
			m.check(db.QueryRowContext(t.Context(), "SELECT group_concat(name) FROM sqlite_schema").Scan(&names))
			return names
		}
		before := tables()
		m.run(code, []string{"list"})
		m.run(code, []string{"list", "mail"})
		m.run(code, []string{"retry", "mail", "--all"})
		m.run(exitFailure, []string{"discard", "mail", "a"})
		if after := tables(); after != before {
			t.Errorf("the tables were %s, and are %s", before, after)
		}
	}
}
