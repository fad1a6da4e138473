package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onceward/onceward/test/harness"
)

func TestBadInputIsNamedAndLeavesNothingBehind(t *testing.T) {
	upstream := harness.StartUpstream(t, nil)
	taken := strings.TrimPrefix(upstream.URL, "http://")
	const notes = "These notes are not a database.\n"

	for _, c := range []struct {
		flags string
		code  int
		want  string
	}{
		{"--no-such-flag", 2, "unknown flag: --no-such-flag"},
		{"stray", 2, `"stray"`},
		{"--ttl 5", 2, `"--ttl" flag: want a duration`},
		{"--wait=-1s", 2, `"--wait" flag: want a duration`},
		{"--lease 1ms", 2, "the lease is 1ms"},
		{"--max-body lots", 2, `"--max-body" flag: want a size`},
		{"--max-response 1GiB", 2, "14 MiB"},
		{"--on-doubt maybe", 2, "want one of hold, rerun"},
		{"--methods GET", 2, "GET cannot be guarded"},
		{"--release 200", 2, `--release "200"`},
		{"--webhook /hook", 2, "want PREFIX=header:NAME"},
		{"--webhook hook=json:id", 2, "must start with /"},
		{"--scope-header A --scope-cookie b", 2, "not both"},
		{"--scope-header A:", 2, `"A:" is not the name`},
		{"--upstream=", 2, "--upstream is required"},
		{"--upstream " + taken, 2, "such as http://"},
		{"--upstream ftp://" + taken, 2, "http or https"},
		{"--upstream http://ann:secret@" + taken, 2, "cannot hold credentials"},
		{"--upstream http://ann:secret@" + taken + "/%zz", 2, "not a URL"},
		{"--listen 8080", 2, "want HOST:PORT"},
		{"--listen " + taken, 1, taken},
		{"--store nosuch://ann:secret@" + taken, 2, "no store for nosuch://"},
		{"--store keys.db", 2, "use sqlite:PATH"},
		{"--store sqlite:", 2, "needs a path"},
		{"--store sqlite:missing/keys.db", 1, "does not exist"},
		{"--store sqlite:notes.txt/keys.db", 1, "notes.txt"},
		{"--store sqlite:notes.txt", 1, "not a database"},
	} {
		t.Run(strings.ReplaceAll(c.flags, taken, "ADDR"), func(t *testing.T) {
			dir := t.TempDir()
			path := filepath.Join(dir, "notes.txt")
			if err := os.WriteFile(path, []byte(notes), 0o600); err != nil {
				t.Fatal(err)
			}
			got := harness.Run(t, dir, strings.Fields("proxy --listen 127.0.0.1:0 --upstream "+upstream.URL+" "+c.flags)...)
			if got.Code != c.code || got.Stdout != "" || !strings.HasPrefix(got.Stderr, "onceward: ") ||
				!strings.Contains(got.Stderr, c.want) || strings.Contains(got.Stderr, "secret") {
				t.Errorf("got %+v, want code %d and %q", got, c.code, c.want)
			}
			files, _ := os.ReadDir(dir)
			if after, _ := os.ReadFile(path); len(files) != 1 || string(after) != notes { //nolint:gosec // the test's own file
				t.Errorf("the folder now holds %v, and the notes read %q", files, after)
			}
		})
	}
}

func TestExitCodesOfHelpAndMistypedCommands(t *testing.T) {
	for args, code := range map[string]int{
		"": 0, "version": 0, "--version": 0, "proxy --help": 0, "completion bash": 0,
		"proxi": 2, "completion nosuch": 2, "version now": 2,
	} {
		got := harness.Run(t, t.TempDir(), strings.Fields(args)...)
		if got.Code != code || (got.Stdout != "") != (code == 0) || (got.Stderr == "") != (code == 0) {
			t.Errorf("onceward %s: got %+v, want code %d", args, got, code)
		}
	}
}
