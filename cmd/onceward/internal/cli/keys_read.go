package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/operator/keys"
)

func newKeysListCommand(o *keysOptions) *cobra.Command {
	var limit uint
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List keys",
		Example: `  onceward keys list --state in-doubt
  onceward keys list --prefix order- --older-than 1h --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.run(cmd, args, func(g *onceward.Guard) error {
				out := choosePrinter(cmd, o.json, newKeysTable(cmd.OutOrStdout()))
				listed, more, err := o.list(cmd, g, out, limit)
				if err := errors.Join(err, out.close()); err != nil {
					return err
				}
				if more {
					cmd.PrintErrf("More keys match than --limit %d shows.\n", limit)
				} else if listed == 0 && !o.json {
					cmd.PrintErrln("No keys match.")
				}
				return nil
			})
		},
	}
	o.addRangeFlags(cmd)
	o.addStateFlag(cmd)
	cmd.Flags().UintVar(&limit, "limit", 0, "stop after `N` keys; 0 lists all")
	return cmd
}

func (o *keysOptions) list(cmd *cobra.Command, g *onceward.Guard, out printer[keys.View], limit uint) (listed uint, more bool, err error) {
	for r, err := range keys.List(cmd.Context(), g, o.filter) {
		if err != nil {
			return listed, false, err
		}
		if limit > 0 && listed == limit {
			return listed, true, nil
		}
		if err := out.print(r.View(false)); err != nil {
			return listed, false, err
		}
		listed++
	}
	return listed, false, nil
}

func newKeysGetCommand(o *keysOptions) *cobra.Command {
	var showBody bool
	cmd := &cobra.Command{
		Use:   "get KEY...",
		Short: "Show every record of a key",
		Long: `Show every record of a key, under any name and for any caller. KEY is what the
client sent, with or without its double quotes.`,
		Example: `  onceward keys get order-42
  onceward keys get order-42 --show-body --json`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.run(cmd, args, func(g *onceward.Guard) error {
				out := choosePrinter(cmd, o.json, &keyDetails{w: cmd.OutOrStdout()})
				return errors.Join(o.get(cmd, g, out, args, showBody), out.close())
			})
		},
	}
	cmd.Flags().BoolVar(&showBody, "show-body", false, "also show the stored headers and body, or the function's result")
	return cmd
}

func (o *keysOptions) get(cmd *cobra.Command, g *onceward.Guard, out printer[keys.View], args []string, showBody bool) error {
	var missing []error
	for _, key := range args {
		found := false
		for r, err := range keys.Find(cmd.Context(), g, o.filter, key) {
			if err == nil {
				err = out.print(r.View(showBody))
			}
			if err != nil {
				return err
			}
			found = true
		}
		if !found {
			missing = append(missing, fmt.Errorf("%s: %w", keys.Printable(key), keys.ErrNotFound))
		}
	}
	return errors.Join(missing...)
}
