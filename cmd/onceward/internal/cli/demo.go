package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/cmd/onceward/internal/demo"
)

func newDemoCommand() *cobra.Command {
	var serve bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See retries double orders, and the proxy prevent it",
		Long: `Place orders with a small API over a link that loses responses, first without
the proxy and then with it, and print what the API counted. Everything runs on
loopback, and nothing is left behind.

With --serve it then stays up. A signed webhook arrives while its API is down,
waits in the inbox, and is delivered when the API is back, 20 seconds later.

The exit code is 1 if an order was doubled or lost behind the proxy.`,
		Example: `  onceward demo
  onceward demo --serve`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := demo.Run(cmd.Context(), cmd.OutOrStdout()); err != nil || !serve {
				return err
			}
			return demo.Serve(cmd.Context(), cmd.OutOrStdout(), os.Args[0])
		},
	}
	cmd.Flags().BoolVar(&serve, "serve", false, "then stay up, with live traffic in the console and a curl command to try")
	return cmd
}
