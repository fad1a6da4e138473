package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/onceward/onceward/cmd/onceward/internal/flagtype"
	"github.com/onceward/onceward/cmd/onceward/internal/setup"
)

func newProxyCommand() *cobra.Command {
	var source setup.Source
	var check bool
	cmd := &cobra.Command{
		Use:   "proxy (--upstream URL | --config FILE)",
		Short: "Guard an HTTP API against retried requests",
		Long: `Forward requests to an HTTP API. A POST or PATCH with an Idempotency-Key header is
forwarded once, and its retries get the stored response. All else passes through.

On SIGTERM or Ctrl-C, running requests finish and are stored. A second signal
stops the proxy at once.

Each flag has a variable: --upstream is ONCEWARD_UPSTREAM, and so on. It is also a
key of the --config file, where routes can have settings of their own. SIGHUP
reloads routes, secrets and certificates.

With OTEL_EXPORTER_OTLP_ENDPOINT set, spans are exported by OTLP, as OpenTelemetry's
standard variables say.`,
		Example: `  onceward proxy --upstream http://127.0.0.1:3000

  # Insist on keys, and give each API key its own
  onceward proxy --upstream http://127.0.0.1:3000 --require-key --scope-header X-Api-Key

  # Keep taking orders while the API is down, and watch in a console
  onceward proxy --upstream http://127.0.0.1:3000 --defer /orders --admin 127.0.0.1:9090

  # Pass on each webhook delivery until it gets a 2xx, and never after
  onceward proxy --upstream http://127.0.0.1:3000 \
    --webhook /hooks/stripe=json:id --webhook /hooks/github=header:X-GitHub-Delivery

  # Check a file of routes, and start nothing
  onceward proxy --config onceward.yaml --check`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := runProxy(cmd, &source, check)
			if _, ok := errors.AsType[*setup.Mistake](err); ok {
				return usageError("%w", err)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&source.File, "config", "", "YAML `FILE` of settings and routes; flags and variables beat its top level")
	cmd.Flags().BoolVar(&check, "check", false, "check the settings and exit, with no store or listener opened")
	noEnv(cmd, "check")
	source.Register(cmd.Flags())
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if choice, ok := flag.Value.(*flagtype.Choice); ok {
			cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(choice.Choices, cobra.ShellCompDirectiveNoFileComp)))
		}
	})
	return cmd
}

func runProxy(cmd *cobra.Command, source *setup.Source, check bool) error {
	if !check {
		return setup.Run(cmd.Context(), source, cmd.OutOrStdout(), cmd.ErrOrStderr())
	}
	if err := setup.Check(cmd.Context(), source, cmd.ErrOrStderr()); err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout(), "the settings are valid")
	return nil
}
