package cli

import (
	"github.com/spf13/cobra"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/operator/keys"
)

func newKeysRedactCommand(shared *keysOptions) *cobra.Command {
	o := &changeOptions{keysOptions: shared}
	cmd := &cobra.Command{
		Use:   "redact {KEY... | --all FILTER... | --rebuild}",
		Short: "Erase stored responses, and keep their keys used",
		Long: `Erase the stored responses or results of keys, for good. The keys stay used: a
retry does not run, and is told that the response was redacted. A key that is
running or in doubt is refused, and so is a record of a flow that has not ended.

A SQLite file is then rewritten, so that the bytes are in none of its files. That
holds up its writers, so a file of over 64 MiB needs --rebuild.`,
		Example: `  onceward keys redact order-42 --reason 'erasure request 118'
  onceward keys redact --all --scope jwt:sub=ann --dry-run
  onceward keys redact --rebuild`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.rebuild && len(args) == 0 && !o.all && !o.filtered() && !o.dryRun {
				return o.run(cmd, nil, func(g *onceward.Guard) error { return keys.Scrub(cmd.Context(), g, true) })
			}
			if o.all && !o.filtered() {
				return usageError("--all needs a filter, such as --caller ID")
			}
			o.scrub = func(g *onceward.Guard) error { return keys.Scrub(cmd.Context(), g, o.rebuild) }
			return o.change(cmd, args, keys.Redact{}, "redacted")
		},
	}
	o.addFlags(cmd)
	o.addStateFlag(cmd)
	o.addStatusFlag(cmd)
	cmd.Flags().BoolVar(&o.rebuild, "rebuild", false, "rewrite a SQLite file of any size, while its writers wait; alone, it redacts nothing more")
	return cmd
}
