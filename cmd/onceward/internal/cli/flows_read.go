package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/cmd/onceward/internal/flagtype"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/internal/operator/keys"
)

// A flowsListing is one run of flows list.
type flowsListing struct {
	*flowsOptions
	state flagtype.Choice

	listed, unreadable int
}

func newFlowsListCommand(shared *flowsOptions) *cobra.Command {
	l := &flowsListing{flowsOptions: shared, state: flagtype.Choice{Choices: []string{string(flow.StatePending), string(flow.StateParked)}}}
	cmd := &cobra.Command{
		Use:   "list [FLOW]",
		Short: "List the runs that have not ended",
		Long: `List the unfinished runs of one flow, or of each in turn, oldest first. A pending
run goes on by itself. A parked one waits for something to change.

AT is the step or undo that holds a run up, or else the last that has a record.`,
		Example: `  onceward flows list --state parked
  onceward flows list checkout --json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 || slices.Contains(args, "") {
				return usageError("name one flow, or none for all")
			}
			return l.run(cmd, func(s flowStore) error { return l.list(cmd, s, args) })
		},
	}
	cmd.Flags().Var(&l.state, "state", "only runs in this state")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(l.state.Choices, cobra.ShellCompDirectiveNoFileComp)))
	noEnv(cmd, "state")
	return cmd
}

func (l *flowsListing) list(cmd *cobra.Command, s flowStore, args []string) (err error) {
	out := choosePrinter(cmd, l.json, flowsTable{newEventTable(cmd.OutOrStdout())})
	names := s.names
	if len(args) == 1 {
		name, unfinished := s.named(args[0])
		if !unfinished {
			cmd.PrintErrf("No runs of %s match (%s).\n", keys.Printable(name), s.describeUnfinished())
			return out.close()
		}
		names = []string{name}
	}
	for _, name := range names {
		err = s.with(cmd.Context(), name, func(f *anyFlow) error { return l.print(cmd, name, f, out) })
		if err != nil {
			break
		}
	}
	err = errors.Join(err, out.close())
	if l.unreadable > 0 {
		cmd.PrintErrf("Warning: %d of the runs cannot be read, and so count as parked. %s.\n", l.unreadable, encryptionAdvice)
	}
	if err == nil && l.listed == 0 && !l.json {
		cmd.PrintErrln("No runs match.")
	}
	return err
}

func (l *flowsListing) print(cmd *cobra.Command, name string, f *anyFlow, out printer[flowView]) error {
	for e, err := range f.List(cmd.Context()) {
		if err != nil {
			return err
		}
		if isUnreadable(e) {
			l.unreadable++
		}
		if l.state.Value != "" && l.state.Value != string(e.State) {
			continue
		}
		if err := out.print(viewFlow(name, e, false)); err != nil {
			return err
		}
		l.listed++
	}
	return nil
}

func newFlowsGetCommand(o *flowsOptions) *cobra.Command {
	var withData bool
	cmd := &cobra.Command{
		Use:   "get FLOW KEY",
		Short: "Show a run's steps, and where and why it stopped",
		Long: `Show a run of a flow, whether or not it has ended: its steps in their order, their
undos, where and why it stopped, and the commands that let it go on.`,
		Example: `  onceward flows get checkout order-42
  onceward flows get checkout order-42 --data --json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.withOne(cmd, args, func(_ flowStore, name string, _ *anyFlow, e flow.Entry) error {
				out := choosePrinter(cmd, o.json, flowDetails{cmd.OutOrStdout()})
				return errors.Join(out.print(viewFlow(name, e, withData)), out.close())
			})
		},
	}
	cmd.Flags().BoolVar(&withData, "data", false, "also show the input and the results, which may hold secrets")
	noEnv(cmd, "data")
	return cmd
}
