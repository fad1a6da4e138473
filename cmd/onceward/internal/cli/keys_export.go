package cli

import (
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/transfer"
)

func newKeysExportCommand(o *keysOptions) *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "export [FILE]",
		Short: "Write the records of a store as JSON Lines",
		Long: `Write the records of a store, for "keys import", to a new file that only you can
read, or to standard output. Encrypted results stay encrypted.

An export is not a snapshot. To move to another store, stop the writers first.
It does not hold the unfinished runs of flows, and is refused while there are any.`,
		Example: `  onceward keys export keys.jsonl
  onceward keys export | onceward keys import --store redis://127.0.0.1:6379`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path, err := o.transferPath(cmd, args)
			if err != nil {
				return err
			}
			return o.withStore(cmd, false, func(store onceward.Store) error {
				if !force {
					if err := unfinishedFlowsIn(store).refuseExport(cmd.Context(), o.filter.Name); err != nil {
						return err
					}
				}
				return o.export(cmd, store, path)
			})
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "export even if flows have unfinished runs")
	noEnv(cmd, "force")
	return cmd
}

// transferPath checks the flags, and returns the file that args name, or "-".
func (o *keysOptions) transferPath(cmd *cobra.Command, args []string) (string, error) {
	switch {
	case len(args) == 0:
		return "-", o.check(cmd, nil)
	case args[0] == "":
		return "", usageError("the file's name is empty")
	case strings.HasPrefix(args[0], "sqlite:") || strings.Contains(args[0], "://"):
		return "", usageError("the argument is a file; name a store with --store")
	default:
		return args[0], o.check(cmd, nil)
	}
}

func (o *keysOptions) export(cmd *cobra.Command, store onceward.Store, path string) (err error) {
	var count transfer.Exported
	write := func(w io.Writer) (err error) {
		var bar progress
		if !isTerminal(w) {
			bar = countProgress(cmd.ErrOrStderr(), "Exporting", unknownTotal)
		}
		defer bar.clear()
		count, err = transfer.Export(cmd.Context(), store, onceward.Query{Name: o.filter.Name}, w, func() { bar.add(1) })
		return err
	}
	if path == "-" {
		err = write(cmd.OutOrStdout())
	} else {
		err = writeNewFile(path, write)
	}
	if err != nil {
		return err
	}
	if o.json && path != "-" {
		return printJSON(cmd, count)
	}
	cmd.PrintErrf("Records exported: %d.\n", count.Records)
	if count.Records == 0 {
		cmd.PrintErrln("If you expected some, check --store and --name.")
	}
	if count.Damaged > 0 {
		cmd.PrintErrf("Damaged, or from a newer release: %d. They may not be exported whole, and stay refused once imported.\n", count.Damaged)
	}
	if count.Running > 0 {
		cmd.PrintErrf("Still running: %d. The export lacks their outcomes, so once imported they turn to doubt.\n", count.Running)
	}
	return nil
}

// writeNewFile replaces nothing, since a slip could name the store's own file,
// and leaves no file after an error.
func writeNewFile(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = write(file); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
