package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/onceward/onceward/cmd/onceward/internal/flagtype"
	"github.com/onceward/onceward/cmd/onceward/internal/setup"
)

func newProxyCommand() *cobra.Command {
	var proxy setup.Proxy
	cmd := &cobra.Command{
		Use:   "proxy --upstream URL",
		Short: "Guard an HTTP API against retried requests",
		Long: `Forward requests to an HTTP API. A POST or PATCH with an Idempotency-Key header is
forwarded once, and its retries get the stored response. All else passes through.

On SIGTERM or Ctrl-C, running requests finish and are stored. A second signal
stops the proxy at once.

Each flag has a variable: --upstream is ONCEWARD_UPSTREAM, and so on.`,
		Example: `  onceward proxy --upstream http://127.0.0.1:3000

  # Insist on keys, and give each API key its own
  onceward proxy --upstream http://127.0.0.1:3000 --require-key --scope-header X-Api-Key

  # Keep taking orders while the API is down, and watch in a console
  onceward proxy --upstream http://127.0.0.1:3000 --defer /orders --admin 127.0.0.1:9090

  # Pass on each webhook delivery until it gets a 2xx, and never after
  onceward proxy --upstream http://127.0.0.1:3000 \
    --webhook /hooks/stripe=json:id --webhook /hooks/github=header:X-GitHub-Delivery`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := setup.Run(cmd.Context(), &proxy, cmd.Flags(), cmd.OutOrStdout(), cmd.ErrOrStderr())
			if _, ok := errors.AsType[*setup.Mistake](err); ok {
				return usageError("%w", err)
			}
			return err
		},
	}
	proxy.Register(cmd.Flags())
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if choice, ok := flag.Value.(*flagtype.Choice); ok {
			cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(choice.Choices, cobra.ShellCompDirectiveNoFileComp)))
		}
	})
	return cmd
}
