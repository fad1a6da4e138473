package cli

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/operator/keys"
)

func TestKeysListFilters(t *testing.T) {
	s := newShop(t)
	s.lists("")
	s.begin("a-running")
	s.post("a-done", "alice")
	s.doubt("b-doubted", "")

	s.lists("a-running a-done b-doubted")
	s.lists("a-running", "--state", "running")
	s.lists("b-doubted", "--state", "in-doubt")
	s.lists("a-done", "--state", "done")
	s.lists("a-done b-doubted", "--name", "http")
	s.lists("a-running a-done", "--prefix", "a-")
	s.lists("a-done", "--scope", "alice")
	s.lists("a-running b-doubted", "--caller", "none")
	s.lists("", "--older-than", "1h")
	s.lists("a-running a-done", "--limit", "2")
	s.says(0, []string{"list", "--limit", "2"}, "KEY", "POST /orders", "201", "More keys match")
}

func TestKeysGetFindsTheClientsKeyUnderAnyNameAndCaller(t *testing.T) {
	s := newShop(t)
	s.doubt(`"k"`, "alice")
	s.post("k", "")
	s.post("k2", "")
	_ = s.begin("k").Fail(onceward.PermanentCode("declined", errors.New("no funds")))
	for _, key := range []string{"k", `"k"`} {
		if got := keysJSON[keys.View](s, 0, "get", key); len(got) != 3 {
			t.Errorf("get %s found %+v", key, got)
		}
	}
	s.says(0, []string{"get", "k"}, "in-doubt", "POST /orders", "Age:", "Reason:", "declined", "no funds")
	s.says(1, []string{"get", "k2", "typo"}, "k2", "typo: no record")
}

func TestKeysJSONFieldsKeepTheirNames(t *testing.T) {
	s := newShop(t)
	s.doubt("doubted", "alice")
	s.post("done", "")
	for key, want := range map[string]string{
		"doubted": "age_seconds attempt caller expires_in_seconds history key method name path reason retry started state version",
		"done":    "age_seconds attempt body expires expires_in_seconds history key method name path retry started state status version",
	} {
		fields := keysJSON[map[string]any](s, 0, "get", key, "--show-body")[0]
		delete(fields, "headers")
		if got := strings.Join(slices.Sorted(maps.Keys(fields)), " "); got != want {
			t.Errorf("%s has the fields %s", key, got)
		}
	}
}

func TestKeysShowBodiesOnlyOnRequest(t *testing.T) {
	s := newShop(t)
	s.post("k", "")
	s.begin("k").Complete([]byte(`"private result"`))
	for _, line := range []string{"list", "list --json", "get k", "get k --json", "forget --all --prefix k --dry-run --json"} {
		if stdout, _ := s.keys(0, strings.Fields(line)...); strings.Contains(stdout, "private") {
			t.Errorf("%s shows a body:\n%s", line, stdout)
		}
	}
	s.says(0, []string{"get", "k", "--show-body"}, "private receipt", "private result")
}

func TestKeysPrintUsersTextInertAndKeepItsBytes(t *testing.T) {
	const odd = "\x1b[2J\u009b\u202e\r\t\x00\x1f\x7f\xff"
	s := newShop(t)
	s.begin(odd, onceward.Note(odd)).Doubt(odd)
	s.begin("done").Complete([]byte(odd))
	shown := strconv.Quote(odd)
	for _, args := range [][]string{{"list"}, {"get", shown, "done", "--show-body"}, {"forget", shown, "--dry-run"}} {
		for _, format := range []string{"--json=false", "--json"} {
			stdout, _ := s.keys(0, append(args, format)...)
			if strings.ContainsFunc(stdout, func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) }) || strings.Contains(stdout, "\xff") {
				t.Errorf("%s %s printed %q", args[0], format, stdout)
			}
		}
	}
	got, want := keysJSON[keys.View](s, 0, "get", shown, "done", "--show-body"), base64.StdEncoding.EncodeToString([]byte(odd))
	if got[0].KeyBase64 != want || got[1].BodyBase64 != want {
		t.Errorf("got %+v", got)
	}
}

func TestKeysTableDoesNotHoldAllItsRows(t *testing.T) {
	var out strings.Builder
	table := newKeysTable(&out)
	for i := range 2*tableBlock + 1 {
		if err := table.print(keys.View{Key: fmt.Sprint(i)}); err != nil {
			t.Fatal(err)
		}
	}
	if got := strings.Count(out.String(), "\n"); got != 2*tableBlock+1 {
		t.Errorf("%d lines were written before the end", got)
	}
}

func TestKeysNeverCreateAMistypedStore(t *testing.T) {
	dir := t.TempDir()
	s := &shop{t: t, url: "sqlite:" + filepath.Join(dir, "typo.db")}
	for _, line := range []string{"list", "get k", "forget k", "resolve k --did-not-happen"} {
		s.says(1, strings.Fields(line), "typo.db")
	}
	if files, err := os.ReadDir(dir); err != nil || len(files) > 0 {
		t.Errorf("left %v, %v", files, err)
	}
}
