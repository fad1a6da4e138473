package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/internal/operator/keys"
)

// A flowSettlement is what retry, abort or discard does to runs.
type flowSettlement struct {
	*flowsOptions
	all, dryRun             bool
	parkedOnly, leavesDoubt bool
	apply                   func(*anyFlow, context.Context, string) error
	action                  audit.Action
	done, effect            string
}

func newFlowsRetryCommand(shared *flowsOptions) *cobra.Command {
	s := &flowSettlement{flowsOptions: shared, leavesDoubt: true, apply: (*anyFlow).Retry, action: audit.Retry, done: "requeued"}
	return s.complete(&cobra.Command{
		Use:   "retry FLOW {KEY... | --all}",
		Short: "Have unfinished runs tried again at once",
		Long: `Have unfinished runs tried again at once. An undo that failed for good runs again,
and so does a run that was set aside for killing its process. A step or undo in
doubt stays in doubt.`,
		Example: `  onceward flows retry checkout order-42
  onceward flows retry checkout --all`,
	})
}

func newFlowsAbortCommand(shared *flowsOptions) *cobra.Command {
	s := &flowSettlement{
		flowsOptions: shared, leavesDoubt: true, apply: (*anyFlow).Abort,
		action: audit.Abort, done: "aborted", effect: ", so that its steps are undone",
	}
	return s.complete(&cobra.Command{
		Use:   "abort FLOW {KEY... | --all}",
		Short: "Stop unfinished runs, and have their steps undone",
		Long: `Stop unfinished runs for good. No new step starts, and a service undoes those that
have finished, in reverse. A step that is under way ends first, and one in doubt
must still be resolved. Callers then get a permanent error with the code "aborted".`,
		Example: `  onceward flows abort checkout order-42
  onceward flows abort checkout --all --dry-run`,
	})
}

func newFlowsDiscardCommand(shared *flowsOptions) *cobra.Command {
	s := &flowSettlement{
		flowsOptions: shared, parkedOnly: true, apply: (*anyFlow).Discard,
		action: audit.Discard, done: "discarded", effect: ", with nothing more done or undone",
	}
	return s.complete(&cobra.Command{
		Use:   "discard FLOW {KEY... | --all}",
		Short: "End parked runs where they stand, and undo nothing",
		Long: `End parked runs where they stand. No more steps and no undos run, so use it for
runs that you have finished or undone by hand. Callers then get a permanent error
with the code "discarded".`,
		Example: `  onceward flows discard checkout order-42
  onceward flows discard checkout --all --dry-run`,
	})
}

// complete gives cmd its flags and its action.
func (s *flowSettlement) complete(cmd *cobra.Command) *cobra.Command {
	cmd.Long += "\n\nIf any KEY names no such run, nothing is changed."
	cmd.Flags().BoolVar(&s.all, "all", false, "act on every parked run of the flow")
	cmd.Flags().BoolVar(&s.dryRun, "dry-run", false, "say what would be done, and change nothing")
	noEnv(cmd, "all")
	addAuditFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == 0:
			return usageError("name a flow")
		case s.all == (len(args) > 1):
			return usageError("after the flow's name, give either keys or --all")
		case slices.Contains(args, ""):
			return usageError("the flow's name, or a key, is empty")
		}
		return s.run(cmd, func(store flowStore) error { return s.settle(cmd, store, args[0], args[1:]) })
	}
	return cmd
}

func (s *flowSettlement) settle(cmd *cobra.Command, store flowStore, given string, named []string) error {
	trail, err := auditorOf(cmd, store.guard, s.action)
	if err != nil {
		return err
	}
	name, unfinished := store.named(given)
	if !unfinished && s.all {
		cmd.PrintErrf("No runs of %s are parked (%s).\n", keys.Printable(name), store.describeUnfinished())
		return s.report(cmd, nil)
	}
	return store.with(cmd.Context(), name, func(f *anyFlow) error {
		// All are chosen before any is changed, or --all would also take those that park as a result.
		runs, err := s.choose(cmd.Context(), store, name, f, named)
		if err != nil {
			return fmt.Errorf("nothing was changed: %w", err)
		}
		if len(runs) == 0 && !s.json {
			cmd.PrintErrln("No runs are parked.")
		}
		if !s.dryRun {
			runs, err = s.change(cmd.Context(), trail, f, runs) // before any output, since a closed pipe ends the process
		}
		return errors.Join(err, s.report(cmd, runs))
	})
}

// choose returns the runs with these keys, or with no keys, all that are parked.
func (s *flowSettlement) choose(ctx context.Context, store flowStore, name string, f *anyFlow, named []string) (runs []flowView, err error) {
	entries := f.List(ctx, flow.StateParked)
	if len(named) > 0 {
		entries = func(yield func(flow.Entry, error) bool) {
			for _, given := range named {
				if !yield(store.find(ctx, name, f, given)) {
					return
				}
			}
		}
	}
	chosen := map[string]bool{}
	for e, err := range entries {
		if err == nil {
			err = checkChangeable(e)
		}
		switch {
		case err != nil:
			return nil, err
		case s.parkedOnly && e.State != flow.StateParked:
			return nil, fmt.Errorf("%s is not parked, and may yet end by itself; abort it instead", keys.Printable(e.Key))
		case !chosen[e.Key]:
			chosen[e.Key] = true
			runs = append(runs, viewFlow(name, e, false))
		}
	}
	return runs, nil
}

// change returns the runs that it has changed. With an error, that is not all of them.
func (s *flowSettlement) change(ctx context.Context, trail auditor, f *anyFlow, runs []flowView) ([]flowView, error) {
	for i, run := range runs {
		err := trail.do(ctx, []audit.Subject{audit.Flow(run.Flow, run.Key)}, func() error { return s.apply(f, ctx, run.Key) })
		if err != nil {
			return runs[:i], fmt.Errorf("%d of %d runs were %s; look at %s, where the command stopped: %w", i, len(runs), s.done, keys.Printable(run.Key), err)
		}
	}
	return runs, nil
}

func (s *flowSettlement) report(cmd *cobra.Command, runs []flowView) error {
	out := choosePrinter(cmd, s.json, settledFlowLines{w: cmd.OutOrStdout(), effect: s.effect, leavesDoubt: s.leavesDoubt})
	for _, run := range runs {
		if err := out.print(settledFlowView{run, s.done, s.dryRun}); err != nil {
			return err
		}
	}
	return out.close()
}

// A settledFlowView is a run as it was, and what became of it.
type settledFlowView struct {
	flowView
	Outcome string `json:"outcome"`
	DryRun  bool   `json:"dry_run,omitempty"`
}

// settledFlowLines prints a line for each run that was changed.
type settledFlowLines struct {
	w           io.Writer
	effect      string // follows the outcome
	leavesDoubt bool
}

func (l settledFlowLines) print(v settledFlowView) error {
	if v.DryRun {
		v.Outcome = "would be " + v.Outcome
	}
	text := fmt.Sprintf("%s: %s%s (found %s, %s old)", keys.Printable(v.Key), v.Outcome, l.effect, v.State, span(v.AgeSeconds))
	if v.Stuck != nil && v.Stuck.record.State == onceward.StateInDoubt && l.leavesDoubt {
		text += fmt.Sprintf("; %v is still in doubt, and must be resolved", v.Stuck)
	}
	_, err := fmt.Fprintln(l.w, text)
	return err
}

func (settledFlowLines) close() error { return nil }
