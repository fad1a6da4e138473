package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/cmd/onceward/internal/setup"
)

func newConsoleCommand() *cobra.Command {
	var settings setup.Console
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Serve the console and the admin API for a store",
		Long: `Serve the console and the admin API for the keys, outboxes and flows in a store,
with no proxy. The store must exist.

Anyone on this machine can use it, unless it is given tokens. Any address other
than loopback needs them. SIGHUP reads the file of tokens again.

A proxy's deferred requests are shown, and their keys can be resolved. To retry
or discard them, use that proxy's own console, at its --admin address.`,
		Example: `  onceward console --store sqlite:onceward.db

  # For a team, with a token for each member
  onceward console --store postgres://app@db/shop --listen :9090 \
    --admin-host ops.internal --admin-token-file tokens.txt`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := settings.Run(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr())
			if _, ok := errors.AsType[*setup.Mistake](err); ok {
				return usageError("%w", err)
			}
			return err
		},
	}
	settings.Register(cmd.Flags())
	return cmd
}
