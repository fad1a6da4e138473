package cli

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/admin"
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

  # Keep taking orders while the API is down, and watch in a console
  onceward proxy --upstream http://127.0.0.1:3000 --defer /orders --admin 127.0.0.1:9090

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
	defer surviveHangups(log)()
	flags.named = cmd.Flags().Changed("name")
	if flags.keys, err = encryptionKeys(cmd); err != nil {
		return err
	}

	// A trial build and the listener come first, so that a proxy that cannot
	// start leaves no store file behind.
	if _, _, err := flags.build(memstore.New(), log); err != nil {
		return usageError("%w", err)
	}
	flags.warnOfChangingScope(log)
	ln, err := new(net.ListenConfig).Listen(ctx, "tcp", flags.listen)
	if err != nil {
		return err
	}
	defer func() { _ = ln.Close() }() // Serve closes it too

	console, err := flags.listenAdmin(ctx)
	if err != nil {
		return err
	}
	if console != nil {
		defer func() { _ = console.listener.Close() }()
	}
	return withStore(cmd, flags.store, true, log, func(store onceward.Store) error {
		return flags.serve(cmd, store, log, ln, console)
	})
}

// serve takes a console that is nil without --admin.
func (f *proxyFlags) serve(cmd *cobra.Command, store onceward.Store, log *slog.Logger, ln net.Listener, console *console) error {
	ctx, addresses := cmd.Context(), fmt.Sprintf("listening on http://%s\n", ln.Addr())
	var observers []onceward.Option
	if console != nil {
		observers = append(observers, onceward.Observe(console.Meter.Observe))
	}
	g, forward, err := f.build(store, log, observers...)
	if err != nil {
		return err
	}
	var handler http.Handler = forward
	var queue admin.Queue
	if f.defers() {
		deferrer, err := f.openDeferrer(ctx, g, forward)
		if err != nil {
			return err
		}
		handler, queue = deferrer, deferrer
	}
	if console != nil {
		defer console.start(ctx, g, queue)()
		addresses += fmt.Sprintf("console on http://%s\n", console.listener.Addr())
	}
	fmt.Fprint(cmd.OutOrStdout(), addresses)
	return proxy.Serve(ctx, ln, g, handler, f.drainLimit())
}
