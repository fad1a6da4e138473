// Package cli is the command line of the onceward program.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/cmd/onceward/internal/storeurl"
)

// packagePrefix is how the library's errors start, which tells a user nothing.
var packagePrefix = regexp.MustCompile(`^(onceward|oncehttp): `)

// Run runs the command that args name, and returns its exit code. A command
// that serves stops cleanly when ctx ends.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(append([]string{}, args...)) // given nil, cobra reads os.Args
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error { return readSettings(cmd, args) }
	root.InitDefaultCompletionCmd()
	classifyErrors(root)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	message := storeurl.Hide(err.Error(), slices.Concat(args, os.Environ()))
	fmt.Fprintln(stderr, "onceward:", packagePrefix.ReplaceAllString(strings.TrimSpace(message), ""))
	code := exitCode(err)
	if code == exitUsage {
		fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	}
	return code
}

// readSettings adds the environment to the flags that args gave cmd, and warns of
// settings that have no effect.
func readSettings(cmd *cobra.Command, args []string) error {
	warnings, repeatErr := checkRepeats(cmd.Flags(), args)
	if err := errors.Join(repeatErr, readEnv(cmd.Flags())); err != nil {
		return err
	}
	for _, text := range append(warnings, unknownVariables(cmd.Root())...) {
		warn(cmd, text)
	}
	return nil
}

// warn writes to standard error, as JSON if the log that goes there is.
func warn(cmd *cobra.Command, text string) {
	if format := cmd.Flag("log-format"); format != nil && format.Value.String() == "json" {
		slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil)).Warn(text)
		return
	}
	cmd.PrintErrln("onceward: warning:", text)
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "onceward",
		Short: "Make a retried request run once",
		Long: `Onceward makes a retried request run once. Where a fault makes it impossible
to know whether a request ran, it says so and lets you decide.

Flags can also be set in the environment: --store is ONCEWARD_STORE, and so on.
The command line wins.

The exit code is 0 for success, 1 for a failure and 2 for wrong usage.`,
		Example: `  # See it work
  onceward demo

  # Guard the API on port 3000
  onceward proxy --upstream http://127.0.0.1:3000

  # See the keys that it remembers
  onceward keys list`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("onceward {{.Version}}\n")
	root.AddCommand(
		newProxyCommand(),
		newConsoleCommand(),
		newKeysCommand(),
		newJournalCommand(),
		newOutboxCommand(),
		newFlowsCommand(),
		newAuditCommand(),
		newSchemaCommand(),
		newDemoCommand(),
		newVersionCommand(),
	)
	return root
}
