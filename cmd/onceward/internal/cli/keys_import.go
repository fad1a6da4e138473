package cli

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/keys"
	"github.com/onceward/onceward/cmd/onceward/internal/transfer"
)

func newKeysImportCommand(o *keysOptions) *cobra.Command {
	return &cobra.Command{
		Use:   "import [FILE]",
		Short: "Add the records of an export to a store",
		Long: `Add the records that "keys export" wrote, from a file or from standard input. The
store is created if it is missing.

A key that is in use keeps its record. If that differs from the export's, it is
listed as a conflict and the exit code is 1. An import is safe to run again.`,
		Example: `  onceward keys import keys.jsonl --store postgres://onceward@127.0.0.1/shop`,
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path, err := o.transferPath(cmd, args)
			switch {
			case err != nil:
				return err
			case o.store == "memory:":
				return usageError("--store: memory: would lose the records when this command ends")
			case path == "-" && isTerminal(cmd.InOrStdin()):
				return usageError("name the file to import, or pipe it in")
			case path == "-":
				return o.importFrom(cmd, cmd.InOrStdin(), unknownTotal)
			}
			file, err := os.Open(path)
			if err != nil {
				return err
			}
			defer func() { _ = file.Close() }() // only read
			size := int64(unknownTotal)
			if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
				size = info.Size()
			}
			return o.importFrom(cmd, file, size)
		},
	}
}

func (o *keysOptions) importFrom(cmd *cobra.Command, in io.Reader, size int64) error {
	return o.withStore(cmd, true, func(store onceward.Store) error {
		bar := byteProgress(cmd.ErrOrStderr(), "Importing", size)
		items := onlyName(o.filter.Name, transfer.Read(io.TeeReader(in, bar)))
		count, err := transfer.Import(cmd.Context(), store, items, func(item transfer.Item) {
			bar.clear()
			cmd.PrintErrf("line %d: conflict: %s key %s\n", item.Line, keys.Printable(item.Name), keys.Printable(item.Key))
		})
		bar.clear()
		if count.Conflicting > 0 {
			err = errors.Join(err, errors.New("the store has other records for the conflicting keys, and kept them"))
		}
		if o.json {
			return errors.Join(err, printJSON(cmd, count))
		}
		_, printErr := fmt.Fprintf(cmd.OutOrStdout(), "%d imported, %d identical, %d conflicting\n",
			count.Written, count.Identical, count.Conflicting)
		return errors.Join(err, printErr)
	})
}

// onlyName drops the items of other names, unless name is empty.
func onlyName(name string, items iter.Seq2[transfer.Item, error]) iter.Seq2[transfer.Item, error] {
	return func(yield func(transfer.Item, error) bool) {
		for item, err := range items {
			if (err != nil || name == "" || item.Name == name) && !yield(item, err) {
				return
			}
		}
	}
}
