package cli

import (
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/proxy"
	"github.com/onceward/onceward/store/memstore"
)

func newProxyCommand() *cobra.Command {
	var flags proxyFlags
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

  # Pass on each webhook delivery until it gets a 2xx, and never after
  onceward proxy --upstream http://127.0.0.1:3000 \
    --webhook /hooks/stripe=json:id --webhook /hooks/github=header:X-GitHub-Delivery`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runProxy(cmd, &flags) },
	}
	flags.register(cmd)
	return cmd
}

func runProxy(cmd *cobra.Command, flags *proxyFlags) (err error) {
	ctx, log := cmd.Context(), flags.logger(cmd.ErrOrStderr())
	if flags.encryption, err = encryption(cmd); err != nil {
		return err
	}

	// A trial build and the listener come first, so that a proxy that cannot
	// start leaves no store file behind.
	if _, _, err := flags.build(memstore.New(), log); err != nil {
		return usageError("%w", err)
	}
	ln, err := new(net.ListenConfig).Listen(ctx, "tcp", flags.listen)
	if err != nil {
		return err
	}
	defer func() { _ = ln.Close() }() // Serve closes it too

	return withStore(cmd, flags.store, true, log, func(store onceward.Store) error {
		g, handler, err := flags.build(store, log)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(cmd.OutOrStdout(), "listening on http://%s\n", ln.Addr()); err != nil {
			return err
		}
		return proxy.Serve(ctx, ln, g, handler, flags.drainLimit())
	})
}
