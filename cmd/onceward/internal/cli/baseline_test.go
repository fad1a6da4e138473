package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// surface has a line for each command, and for each flag with its short form and default.
func surface(cmd *cobra.Command) []string {
	lines := []string{cmd.CommandPath()}
	for _, flags := range []*pflag.FlagSet{cmd.PersistentFlags(), cmd.LocalNonPersistentFlags()} {
		flags.VisitAll(func(f *pflag.Flag) {
			name := "--" + f.Name
			if f.Shorthand != "" {
				name = "-" + f.Shorthand + " " + name
			}
			lines = append(lines, fmt.Sprintf("%s %s=%s", cmd.CommandPath(), name, f.DefValue))
		})
	}
	for _, sub := range cmd.Commands() {
		lines = append(lines, surface(sub)...)
	}
	return lines
}

func TestCommandsAndFlagsMatchTheirBaseline(t *testing.T) {
	data, err := os.ReadFile("../../../../api/commands.txt")
	if err != nil {
		t.Fatal(err)
	}
	kept := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	now := surface(newRootCommand())
	for _, line := range kept {
		if !slices.Contains(now, line) {
			t.Errorf("gone or changed, which breaks users' scripts: %s", line)
		}
	}
	for _, line := range now {
		if !slices.Contains(kept, line) {
			t.Errorf("add to api/commands.txt: %s", line)
		}
	}
}
