package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/audit"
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
	o.addStatusFlag(cmd)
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
		Use:     "get KEY...",
		Aliases: []string{"show"},
		Short:   "Show every record of a key",
		Long: `Show every record of a key, under any name and for any caller, with what a retry
will get and who has changed it. KEY is what the client sent, with or without its
double quotes.`,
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
	cmd.Flags().BoolVar(&showBody, "show-body", false, "also show the stored headers and body, the RPC's reply, or the function's result")
	return cmd
}

// A keyDetail is what get adds to a record. Its JSON is kept for ever.
type keyDetail struct {
	keys.View
	Retry   keys.Retry   `json:"retry"`
	History []audit.View `json:"history"` // newest first
	// HistoryError says why the history is missing.
	HistoryError string `json:"history_error,omitempty"`
}

func detailOf(ctx context.Context, g *onceward.Guard, r keys.Record, showBody bool) keyDetail {
	d := keyDetail{View: r.View(showBody), Retry: r.Retry(), History: []audit.View{}}
	entries, err := audit.Of(g).History(ctx, r.Subject())
	if err != nil {
		d.HistoryError = err.Error()
	}
	for _, e := range entries {
		d.History = append(d.History, e.View())
	}
	return d
}

func (o *keysOptions) get(cmd *cobra.Command, g *onceward.Guard, out printer[keyDetail], args []string, showBody bool) error {
	show := func(key string) (found bool, err error) {
		for r, err := range keys.Find(cmd.Context(), g, o.filter, key) {
			if err == nil {
				err = out.print(detailOf(cmd.Context(), g, r, showBody))
			}
			if err != nil {
				return found, err
			}
			found = true
		}
		return found, nil
	}
	var missing []error
	for _, key := range args {
		found, err := show(key)
		// Only a command that changes nothing may guess that spaces were pasted by mistake.
		if trimmed := strings.TrimSpace(key); err == nil && !found && trimmed != key && trimmed != "" {
			found, err = show(trimmed)
		}
		if err != nil {
			return err
		}
		if !found {
			missing = append(missing, fmt.Errorf("%s: %w", keys.Printable(key), keys.ErrNotFound))
		}
	}
	return errors.Join(missing...)
}
