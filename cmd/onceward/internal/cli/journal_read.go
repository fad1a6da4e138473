package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/cmd/onceward/internal/flagtype"
	"github.com/onceward/onceward/cmd/onceward/internal/folder"
	"github.com/onceward/onceward/journal"
)

func newJournalListCommand(o *journalOptions) *cobra.Command {
	state := flagtype.Choice{Choices: []string{string(journal.StatePending), string(journal.StateFailed)}}
	var withData bool
	cmd := &cobra.Command{
		Use:   "list FOLDER",
		Short: "List pending and failed events",
		Long: `List pending and failed events, roughly oldest first. Beside a running writer,
an event that has just finished may still be listed.`,
		Example: `  onceward journal list events --state failed
  onceward journal list events --data --json`,
		Args: oneFolder,
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.run(cmd, args[0], func(f *folder.Folder) error {
				return inspect(cmd, f, func(snapshot *journal.Snapshot, s *scan) error {
					out := choosePrinter(cmd, o.json, newEventTable(cmd.OutOrStdout()))
					listed, err := listEvents(cmd, snapshot, out, journal.State(state.Value), withData)
					err = errors.Join(err, out.close())
					for _, d := range s.damage {
						warnOfDamage(cmd, d)
					}
					if err == nil && listed == 0 && !o.json {
						cmd.PrintErrln("No events match.")
					}
					return err
				})
			})
		},
	}
	cmd.Flags().Var(&state, "state", "only events in this state")
	cmd.Flags().BoolVar(&withData, "data", false, "also show each event's payload, which may hold secrets")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(state.Choices, cobra.ShellCompDirectiveNoFileComp)))
	noEnv(cmd, "state", "data")
	return cmd
}

func listEvents(cmd *cobra.Command, snapshot *journal.Snapshot, out printer[eventView], state journal.State, withData bool) (listed int, err error) {
	for e, err := range snapshot.List(cmd.Context()) {
		if err != nil {
			return listed, err
		}
		if state != "" && e.State != state {
			continue
		}
		if err := out.print(viewEvent(e, withData)); err != nil {
			return listed, err
		}
		listed++
	}
	return listed, nil
}

func newJournalVerifyCommand(o *journalOptions) *cobra.Command {
	return &cobra.Command{
		Use:   "verify FOLDER",
		Short: "Check every record, and report damage",
		Long: `Check every record against its checksums, and print the counts and each damaged
stretch. The exit code is 1 if there is damage. A write that a crash cut short
is not damage: its event was never accepted.`,
		Example: `  onceward journal verify events`,
		Args:    oneFolder,
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.run(cmd, args[0], func(f *folder.Folder) error {
				return inspect(cmd, f, func(snapshot *journal.Snapshot, s *scan) (err error) {
					v := viewHealth(snapshot.Stats(), s)
					if o.json {
						err = printJSON(cmd, v)
					} else {
						_, err = fmt.Fprint(cmd.OutOrStdout(), v)
					}
					if err == nil && len(s.damage) > 0 {
						err = fmt.Errorf("%s is damaged: any event in a damaged stretch is lost", f)
					}
					return err
				})
			})
		},
	}
}
