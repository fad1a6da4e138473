package docs_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/onceward/onceward/test/harness"
)

var (
	// commandLine finds the plain words after the program's name, and then the
	// rest up to a comment or the next command, over continued lines.
	commandLine = regexp.MustCompile(`(?m)^(?:\$ )?(?:go run \./cmd/|\./)?onceward((?: [a-z]+)+)((?:\s*\\\n|[^\n#|;&])*)`)
	flagUsed    = regexp.MustCompile(`\s(--[\w-]+)`)
)

// Only --help is run, never the command itself.
func TestCommandsAndFlagsExist(t *testing.T) {
	checked := 0
	for _, b := range blocks(t, "sh", "console") {
		for _, at := range commandLine.FindAllStringSubmatchIndex(b.text, -1) {
			checked++
			line := b.line + strings.Count(b.text[:at[0]], "\n")
			words, rest := b.text[at[2]:at[3]], b.text[at[4]:at[5]]
			help := harness.Run(t, t.TempDir(), append(strings.Fields(words), "--help")...)
			isGroup := strings.Contains(help.Stdout, "Available Commands:")
			if help.Code != 0 || isGroup && !strings.Contains(rest, "--help") {
				t.Errorf("%s:%d: onceward%s is not a command", b.path, line, words)
				continue
			}
			_, flags, _ := strings.Cut(help.Stdout, "\nFlags:")
			for _, used := range flagUsed.FindAllStringSubmatch(rest, -1) {
				if !regexp.MustCompile(`(?m)^ +(-\w, )?` + used[1] + ` `).MatchString(flags) {
					t.Errorf("%s:%d: onceward%s has no flag %s", b.path, line, words, used[1])
				}
			}
		}
	}
	if checked == 0 {
		t.Error("found no command lines")
	}
	t.Logf("checked %d command lines", checked)
}
