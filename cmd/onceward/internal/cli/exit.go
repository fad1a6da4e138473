package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2
)

// An exitError is an error with the exit code that it leads to.
type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

// usageError is fmt.Errorf for a mistake on the command line.
func usageError(format string, args ...any) error {
	return exitError{fmt.Errorf(format, args...), exitUsage}
}

// exitCode takes an error with no code for one of cobra's own, which are all
// about usage: classifyErrors gives a code to the rest.
func exitCode(err error) int {
	if e, ok := errors.AsType[exitError](err); ok {
		return e.code
	}
	return exitUsage
}

// classifyErrors makes a failure of each error, other than a usageError, that
// cmd or a command below it returns from its RunE.
func classifyErrors(cmd *cobra.Command) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			err := run(cmd, args)
			if _, coded := errors.AsType[exitError](err); err == nil || coded {
				return err
			}
			return exitError{err, exitFailure}
		}
	} else if cmd.HasParent() && !cmd.Runnable() {
		// Left alone, cobra answers a mistyped subcommand with help and success.
		cmd.Args = cobra.NoArgs
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	for _, sub := range cmd.Commands() {
		classifyErrors(sub)
	}
}
