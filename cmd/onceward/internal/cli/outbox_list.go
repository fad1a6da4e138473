package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/cmd/onceward/internal/flagtype"
	"github.com/onceward/onceward/outbox"
)

// An outboxListing is one run of outbox list.
type outboxListing struct {
	*outboxOptions
	state    flagtype.Choice
	withData bool

	listed, unreadable int
}

func newOutboxListCommand(shared *outboxOptions) *cobra.Command {
	l := &outboxListing{outboxOptions: shared, state: flagtype.Choice{Choices: []string{string(outbox.StatePending), string(outbox.StateFailed)}}}
	cmd := &cobra.Command{
		Use:   "list [OUTBOX]",
		Short: "List pending and failed events",
		Long: `List the pending and failed events of one outbox, or of all. They come oldest
first, and with --state failed, in the order of their failing. An event that is
done has been deleted.

NEXT says when a pending event is tried: it is running, due, due in some time,
or queued, which is waiting for its turn in its order key.`,
		Example: `  onceward outbox list --state failed
  onceward outbox list orders --data --json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 || slices.Contains(args, "") {
				return usageError("name one outbox, or none for all")
			}
			return l.run(cmd, func(boxes outboxes) error { return l.list(cmd, boxes, args) })
		},
	}
	cmd.Flags().Var(&l.state, "state", "only events in this state")
	cmd.Flags().BoolVar(&l.withData, "data", false, "also show each event's payload, which may hold secrets")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(l.state.Choices, cobra.ShellCompDirectiveNoFileComp)))
	noEnv(cmd, "state", "data")
	return cmd
}

func (l *outboxListing) list(cmd *cobra.Command, boxes outboxes, args []string) (err error) {
	out := choosePrinter(cmd, l.json, outboxTable{newEventTable(cmd.OutOrStdout())})
	names := boxes.names
	if len(args) == 1 {
		name, found := boxes.named(args[0])
		if !found {
			cmd.PrintErrf("No events match: %s.\n", boxes.describeAbsent(args[0]))
			return out.close()
		}
		names = []string{name}
	}
	for _, name := range names {
		err = boxes.with(cmd.Context(), name, func(box *outbox.Outbox[[]byte]) error { return l.print(cmd, name, box, out) })
		if err != nil {
			break
		}
	}
	err = errors.Join(err, out.close())
	if l.unreadable > 0 {
		cmd.PrintErrf("Warning: %d of the events cannot be read. If they are encrypted, give --%s or %s.\n", l.unreadable, keyFileFlag, keysVariable)
	}
	if err == nil && l.listed == 0 && !l.json {
		cmd.PrintErrln("No events match.")
	}
	return err
}

func (l *outboxListing) print(cmd *cobra.Command, name string, box *outbox.Outbox[[]byte], out printer[outboxView]) error {
	var states []outbox.State
	if l.state.Value != "" {
		states = append(states, outbox.State(l.state.Value))
	}
	for e, err := range box.List(cmd.Context(), states...) {
		if err != nil {
			return err
		}
		if err := out.print(viewOutboxEvent(name, e, l.withData)); err != nil {
			return err
		}
		l.listed++
		if e.Err != nil {
			l.unreadable++
		}
	}
	return nil
}
