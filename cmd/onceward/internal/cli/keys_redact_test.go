package cli

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/operator/keys"
)

// filesHold reads the store's files from another process: to close one here would drop SQLite's locks.
func (s *shop) filesHold(text string) bool {
	s.t.Helper()
	cat, err := exec.LookPath("cat")
	if err != nil {
		s.t.Skip(err)
	}
	files, err := filepath.Glob(strings.TrimPrefix(s.url, "sqlite:") + "*")
	if err != nil || len(files) != 3 {
		s.t.Fatalf("the open store has the files %q: %v", files, err)
	}
	all, err := exec.CommandContext(s.t.Context(), cat, files...).Output()
	if err != nil {
		s.t.Fatal(err)
	}
	return bytes.Contains(all, []byte(text))
}

func (s *shop) db() *sql.DB { return database.Of(inside.SettingsOf(s.guard).Store).Pool() }

func (s *shop) charge(key, result string) {
	if _, err := onceward.Do(s.t.Context(), s.guard, "charge", key, func(context.Context) (string, error) { return result, nil }); err != nil {
		s.t.Error(err)
	}
}

func TestKeysRedactAndForgetLeaveTheBytesInNoFileOfABusyStore(t *testing.T) {
	for _, command := range []string{"redact", "forget"} {
		s := newShop(t)
		for i := range 60 { // small results move between pages, and large ones have pages of their own
			s.charge(fmt.Sprint("ann-", i), strings.Repeat("ann's card ", 1+i*i))
			s.charge(fmt.Sprint("bob-", i), "bob's card")
		}
		if !s.filesHold("ann's card") {
			t.Fatal("the search finds nothing")
		}
		busy, stop := context.WithCancel(t.Context())
		var service sync.WaitGroup
		t.Cleanup(func() { stop(); service.Wait() })
		service.Go(func() {
			for i := 0; busy.Err() == nil; i++ {
				s.charge(fmt.Sprint("later-", i), "")
			}
		})
		s.keys(0, command, "--all", "--prefix", "ann-")
		stop()
		service.Wait()
		if s.filesHold("ann's card") || !s.filesHold("bob's card") {
			t.Errorf("after %s, the files hold the wrong results", command)
		}
	}
}

func TestKeysRedactByCallerKeepsTheKeysUsed(t *testing.T) {
	s := newShop(t)
	s.post("k", "alice")
	s.post("k", "bob")
	s.doubt("open", "alice")
	s.says(2, []string{"redact", "--all"}, "needs a filter")
	s.says(1, strings.Fields("redact --all --scope alice --actor eve --reason erasure"), "k: redacted", "open: failed: it is in-doubt")
	if w := s.post("k", "alice"); w.Code != 500 || !strings.Contains(w.Body.String(), `"original_status":201`) {
		t.Errorf("the retry got %d %s", w.Code, w.Body)
	}
	if w := s.post("k", "bob"); w.Body.String() != "private receipt" || s.runs != 3 {
		t.Errorf("another caller got %s after %d runs", w.Body, s.runs)
	}
	s.says(0, []string{"show", ` "k" `, "--scope", "alice"}, "response was redacted", "redact, by eve (cli): done; erasure")

	to, file := newShop(t), filepath.Join(t.TempDir(), "keys.jsonl")
	s.keys(0, "export", file)
	to.keys(0, "import", file)
	if v := keysJSON[keys.View](to, 0, "get", "k", "--scope", "alice")[0]; !v.Redacted {
		t.Errorf("the imported record is %+v", v)
	}
}

func TestKeysRewriteAFileUnaskedOnlyIfThatIsHarmless(t *testing.T) {
	for cause, table := range map[string]string{
		"over 64 MiB": "CREATE TABLE scans (id INTEGER PRIMARY KEY, scan); INSERT INTO scans VALUES (1, zeroblob(65 << 20))",
		"rowid":       "CREATE TABLE notes (note TEXT)",
	} {
		s := newShop(t)
		s.charge("a", strings.Repeat("ann's card ", 1000))
		s.charge("b", "")
		if _, err := s.db().ExecContext(t.Context(), table); err != nil {
			t.Fatal(err)
		}
		s.says(0, []string{"forget", "b"}, "b: forgotten", "Warning", cause)
		s.says(1, []string{"redact", "a"}, "a: redacted", "--rebuild", cause)
		s.keys(0, "redact", "--rebuild")
		if s.filesHold("ann's card") {
			t.Errorf("%s: the result is still in a file", cause)
		}
	}
}

func TestKeysAreSelectedByPathAndStatus(t *testing.T) {
	s := newShop(t)
	s.post("a", "")
	s.doubt("b", "")
	s.begin("c").Doubt("timed out")
	s.lists("a b", "--path", "/ord")
	s.lists("", "--path", "/refunds")
	s.says(0, strings.Fields("resolve --all --path /orders --happened --status 200"), "b: resolved", "The body is empty")
	s.lists("b", "--status", "200")
	s.says(2, strings.Fields("forget --all --name http --status 0"), "HTTP status")
	s.says(2, strings.Fields("forget --all --name http --path="), "--path is empty")
	s.keys(0, strings.Fields("forget --all --status 201")...)
	s.lists("c b")
}
