package cli

import (
	"fmt"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/onceward/onceward/cmd/onceward/internal/baseline"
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
	baseline.Check(t, "../../../../api/commands.txt", surface(newRootCommand()))
}
