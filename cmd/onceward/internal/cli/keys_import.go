package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/flagtype"
	"github.com/onceward/onceward/cmd/onceward/internal/transfer"
	"github.com/onceward/onceward/internal/operator/keys"
)

type importOptions struct {
	*keysOptions
	ids, csv, verbatim bool
	ttl                flagtype.Duration
}

func newKeysImportCommand(shared *keysOptions) *cobra.Command {
	o := &importOptions{keysOptions: shared}
	cmd := &cobra.Command{
		Use:   "import [FILE]",
		Short: "Add an export, or a list of handled ids, to a store",
		Long: `Add the records that "keys export" wrote, from a file or from standard input. The
store is created if it is missing.

A key that is in use keeps its record. If that differs from the export's, it is
listed as a conflict and the exit code is 1. An import is safe to run again.

With --ids, the input has one id a line, and each is recorded as handled by the
consumer of --name.`,
		Example: `  onceward keys import keys.jsonl --store postgres://onceward@127.0.0.1/shop
  onceward keys import --ids --name orders .filestore.dat`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path, err := o.transferPath(cmd, args)
			switch {
			case err != nil:
				return err
			case dryRunIsSet():
				return usageError("ONCEWARD_DRY_RUN is set, and import has no dry run: unset it")
			case o.ids && o.filter.Name == "":
				return usageError("--ids needs --name: the name that the consumer is given")
			case !o.ids && (o.csv || o.verbatim || o.ttl > 0):
				return usageError("--csv, --verbatim and --ttl are for --ids")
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
	flags := cmd.Flags()
	flags.BoolVar(&o.ids, "ids", false, "read a plain list of ids, one a line")
	flags.BoolVar(&o.csv, "csv", false, "with --ids: take off each id's quotes and padding")
	flags.BoolVar(&o.verbatim, "verbatim", false, "with --ids: take each line as it is, with any quotes, commas and padding")
	flags.Var(&o.ttl, "ttl", "with --ids: how long the ids are remembered; 0 is for ever")
	cmd.MarkFlagsMutuallyExclusive("csv", "verbatim")
	noEnv(cmd, "ids", "csv", "verbatim", "ttl")
	return cmd
}

// dryRunIsSet takes a value that it cannot read for a yes.
func dryRunIsSet() bool {
	on, err := strconv.ParseBool(cmp.Or(os.Getenv("ONCEWARD_DRY_RUN"), "false"))
	return on || err != nil
}

func (o *importOptions) read(ctx context.Context, in io.Reader) iter.Seq2[transfer.Item, error] {
	spelling := transfer.Plain
	switch {
	case !o.ids:
		return onlyName(o.filter.Name, transfer.Read(in))
	case o.csv:
		spelling = transfer.CSV
	case o.verbatim:
		spelling = transfer.Verbatim
	}
	return transfer.ReadIDs(ctx, in, o.filter.Name, time.Duration(o.ttl), spelling)
}

func (o *importOptions) importFrom(cmd *cobra.Command, in io.Reader, size int64) error {
	return o.withStore(cmd, true, func(store onceward.Store) error {
		bar := byteProgress(cmd.ErrOrStderr(), "Importing", size)
		items := o.read(cmd.Context(), io.TeeReader(interruptible{cmd.Context(), in}, bar))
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
