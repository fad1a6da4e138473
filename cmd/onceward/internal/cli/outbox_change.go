package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/cmd/onceward/internal/deferral"
	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/internal/operator/keys"
	"github.com/onceward/onceward/outbox"
)

// settleBatch is how many events are retried or discarded at a time.
const settleBatch = 256

// An outboxSettlement is what retry or discard does to failed events.
type outboxSettlement struct {
	*outboxOptions
	all, dryRun   bool
	apply         func(*outbox.Outbox[[]byte], context.Context, ...string) error
	applyToProxy  func(*outbox.Outbox[[]byte], context.Context, ...string) error // if a proxy's outbox needs another
	action        audit.Action
	done, inOrder string
}

func newOutboxRetryCommand(shared *outboxOptions) *cobra.Command {
	s := &outboxSettlement{
		outboxOptions: shared, apply: (*outbox.Outbox[[]byte]).Retry, applyToProxy: deferral.RetryInOutbox,
		action: audit.Retry, done: "requeued", inOrder: ", ahead of any later event of the order key %s",
	}
	return s.complete(&cobra.Command{
		Use:   "retry OUTBOX {ID... | --all}",
		Short: "Make failed events pending again",
		Long: `Make failed events pending, with no attempts counted. Any replica that has the
outbox open then tries them. If any ID names no failed event, nothing is changed.

The age of a proxy's deferred request, or of a delivery in its inbox, then counts
from now.`,
		Example: `  onceward outbox retry orders order-42
  onceward outbox retry orders --all --store postgres://app@db.internal/shop`,
	})
}

func newOutboxDiscardCommand(shared *outboxOptions) *cobra.Command {
	s := &outboxSettlement{
		outboxOptions: shared, apply: (*outbox.Outbox[[]byte]).Discard,
		action: audit.Discard, done: "discarded", inOrder: ", so that later events of the order key %s run without it",
	}
	return s.complete(&cobra.Command{
		Use:   "discard OUTBOX {ID... | --all}",
		Short: "Delete failed events for good",
		Long: `Delete failed events, which are then never delivered. The events that wait behind
one in its order key run without it. If any ID names no failed event, nothing is
changed.`,
		Example: `  onceward outbox discard orders order-42
  onceward outbox discard orders --all --dry-run`,
	})
}

// complete gives cmd its flags and its action.
func (s *outboxSettlement) complete(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&s.all, "all", false, "act on every failed event of the outbox")
	cmd.Flags().BoolVar(&s.dryRun, "dry-run", false, "say what would be done, and change nothing")
	noEnv(cmd, "all")
	addAuditFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == 0:
			return usageError("name an outbox")
		case s.all == (len(args) > 1):
			return usageError("after the outbox's name, give either ids or --all")
		case slices.Contains(args, ""):
			return usageError("the outbox's name, or an id, is empty")
		}
		return s.run(cmd, func(boxes outboxes) error { return s.settle(cmd, boxes, args[0], args[1:]) })
	}
	return cmd
}

func (s *outboxSettlement) settle(cmd *cobra.Command, boxes outboxes, given string, ids []string) error {
	trail, err := auditorOf(cmd, boxes.guard, s.action)
	if err != nil {
		return err
	}
	name, found := boxes.named(given)
	switch {
	case !found && s.all:
		cmd.PrintErrf("Nothing was changed: %s.\n", boxes.describeAbsent(given))
		return s.report(cmd, nil)
	case !found:
		return fmt.Errorf("%s, so nothing was changed", boxes.describeAbsent(given))
	}
	if deferral.IsOutbox(name) && s.applyToProxy != nil {
		s.apply = s.applyToProxy
	}
	return boxes.with(cmd.Context(), name, func(box *outbox.Outbox[[]byte]) error {
		// All are chosen before any is changed, or --all would also take those that fail as a result.
		events, err := chooseFailed(cmd.Context(), name, box, ids)
		if err != nil {
			return err
		}
		if len(events) == 0 && !s.json {
			cmd.PrintErrln("No events have failed.")
		}
		if !s.dryRun {
			events, err = s.change(cmd.Context(), trail, box, events) // before any output, since a closed pipe ends the process
		}
		return errors.Join(err, s.report(cmd, events))
	})
}

// chooseFailed returns the failed events with these ids, or with no ids, all.
func chooseFailed(ctx context.Context, name string, box *outbox.Outbox[[]byte], ids []string) (events []outboxView, err error) {
	if len(ids) == 0 {
		for e, err := range box.List(ctx, outbox.StateFailed) {
			if err != nil {
				return nil, err
			}
			events = append(events, viewOutboxEvent(name, e, false))
		}
		return events, nil
	}
	var refusals []error
	chosen := map[string]bool{}
	for _, given := range ids {
		switch e, found, err := findAsListed(ctx, box, given); {
		case err != nil:
			return nil, err
		case !found:
			refusals = append(refusals, fmt.Errorf("no failed event has the id %s", keys.Printable(given)))
		case e.State != outbox.StateFailed:
			refusals = append(refusals, fmt.Errorf("the event %s is pending, and has not failed", keys.Printable(e.ID)))
		case !chosen[e.ID]:
			chosen[e.ID] = true
			events = append(events, viewOutboxEvent(name, e, false))
		}
	}
	if len(refusals) > 0 {
		return nil, fmt.Errorf("%w, so nothing was changed", errors.Join(refusals...))
	}
	return events, nil
}

func findAsListed(ctx context.Context, box *outbox.Outbox[[]byte], given string) (e outbox.Entry, found bool, err error) {
	for _, id := range meaningsOf(given) {
		if e, err = box.Get(ctx, id); err != nil || e.State != outbox.StateAbsent {
			return e, err == nil, err
		}
	}
	return outbox.Entry{}, false, nil
}

// change returns the events that it has changed. With an error, that is not all of them.
func (s *outboxSettlement) change(ctx context.Context, trail auditor, box *outbox.Outbox[[]byte], events []outboxView) ([]outboxView, error) {
	changed := 0
	for batch := range slices.Chunk(events, settleBatch) {
		var ids []string
		for _, e := range batch {
			ids = append(ids, e.ID)
		}
		err := trail.do(ctx, eventSubjects(batch[0].Outbox, ids), func() error {
			err := s.apply(box, ctx, ids...)
			if errors.Is(err, outbox.ErrNotFailed) {
				return audit.As(audit.Changed, err)
			}
			return err
		})
		switch {
		case errors.Is(err, audit.ErrNotRecorded):
			return events[:changed], fmt.Errorf("%d of %d events were %s; of the rest, %w", changed, len(events), s.done, err)
		case errors.Is(err, outbox.ErrNotFailed):
			return events[:changed], fmt.Errorf("%d of %d events were %s, and the rest were left, since someone else has just changed one: %w",
				changed, len(events), s.done, err)
		case err != nil:
			return events[:changed], fmt.Errorf("%d of %d events were %s, and up to %d more may have been: %w",
				changed, len(events), s.done, len(batch), err)
		}
		changed += len(batch)
	}
	return events, nil
}

func (s *outboxSettlement) report(cmd *cobra.Command, events []outboxView) error {
	out := choosePrinter(cmd, s.json, settledOutboxLines{cmd.OutOrStdout(), s.inOrder})
	for _, e := range events {
		if err := out.print(settledOutboxView{e, s.done, s.dryRun}); err != nil {
			return err
		}
	}
	return out.close()
}
