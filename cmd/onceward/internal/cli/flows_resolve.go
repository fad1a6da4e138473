package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/internal/operator/keys"
)

// A flowResolution is one run of flows resolve.
type flowResolution struct {
	*flowsOptions
	happened, didNotHappen, correct, dryRun bool
	result, version                         string
}

func newFlowsResolveCommand(shared *flowsOptions) *cobra.Command {
	r := &flowResolution{flowsOptions: shared}
	cmd := &cobra.Command{
		Use:   "resolve FLOW KEY {--happened | --did-not-happen}",
		Short: "Say what became of the step or undo that holds a run up",
		Long: `Say what became of the step or undo that holds a run up, after you have looked in
the system that does the work. The run is then tried again at once.

With --did-not-happen, the step or undo runs again. Use it only once the first
attempt can no longer finish. With --happened, a step needs its --result, and an
undo has none.

Give the --version that "flows get" shows. Without it, the verdict goes to
whichever step holds the run up now, which may be a later one than you saw.`,
		Example: `  onceward flows resolve checkout order-42 --happened --result '{"ID":"ch_123"}'
  onceward flows resolve checkout order-42 --did-not-happen --version 5f0c2b7e91d4a633`,
		RunE: func(cmd *cobra.Command, args []string) error {
			version, err := r.checkFlags(cmd)
			if err != nil {
				return err
			}
			return r.withOne(cmd, args, func(s flowStore, name string, f *anyFlow, e flow.Entry) error {
				trail, err := auditorOf(cmd, s.guard, audit.Resolve)
				if err != nil {
					return err
				}
				return r.resolve(cmd, trail, name, f, e, version)
			})
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&r.didNotHappen, "did-not-happen", false, "the step or undo did not take place, and runs again")
	flags.BoolVar(&r.happened, "happened", false, "it took place, and the run goes on after it")
	flags.StringVar(&r.result, "result", "", "result of the step, as `JSON`")
	flags.BoolVar(&r.correct, "correct", false, "replace an earlier --happened that holds the run up")
	flags.StringVar(&r.version, "version", "", "act only on the record with this `VERSION`, as get shows it")
	flags.BoolVar(&r.dryRun, "dry-run", false, "say what would be done, and change nothing")
	noEnv(cmd, "did-not-happen", "happened", "result", "correct", "version")
	addAuditFlags(cmd)
	return cmd
}

// checkFlags returns the version to act on, or zero for any.
func (r *flowResolution) checkFlags(cmd *cobra.Command) (version uint64, err error) {
	given := cmd.Flags().Changed
	switch {
	case r.happened == r.didNotHappen:
		return 0, usageError("give either --happened or --did-not-happen")
	case r.didNotHappen && given("result"):
		return 0, usageError("--did-not-happen takes no result")
	}
	if err := json.Unmarshal([]byte(r.result), new(json.RawMessage)); err != nil && given("result") {
		return 0, usageError("--result: the result is not JSON: %w", err)
	}
	if version, err = keys.ParseVersion(r.version); err != nil && given("version") {
		return 0, usageError("--version: %w", err)
	}
	return version, nil
}

func (r *flowResolution) resolve(cmd *cobra.Command, trail auditor, name string, f *anyFlow, e flow.Entry, version uint64) error {
	view := viewFlow(name, e, false)
	err := checkChangeable(e)
	if err == nil {
		err = r.checkStuck(view, version)
	}
	if err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	verdict, finding, err := r.verdict(view.Stuck)
	if err == nil && !r.dryRun {
		err = r.apply(cmd.Context(), trail, f, view, verdict)
	}
	if errors.Is(err, onceward.ErrUnavailable) && !errors.Is(err, audit.ErrNotRecorded) {
		return fmt.Errorf("%v may or may not be resolved: %w", view.Stuck, err)
	}
	if err != nil {
		return err
	}
	out := choosePrinter(cmd, r.json, settledFlowLines{w: cmd.OutOrStdout(), effect: fmt.Sprintf(": %v %s", view.Stuck, finding)})
	return errors.Join(out.print(settledFlowView{view, "resolved", r.dryRun}), out.close())
}

func (r *flowResolution) apply(ctx context.Context, trail auditor, f *anyFlow, v flowView, verdict onceward.Verdict) error {
	trace := keys.Stuck(v.Stuck.record).Trace(v.Flow, v.Key, r.happened)
	trail.by.Action, trail.by.Verdict, trail.by.ByHand = trace.Action, trace.Verdict, trace.ByHand
	return trail.do(ctx, []audit.Subject{trace.Subject}, func() error { return f.Resolve(ctx, v.Stuck.record, verdict) })
}

// checkStuck refuses a record that is not the one which the flags are meant for.
func (r *flowResolution) checkStuck(v flowView, version uint64) error {
	switch stuck := v.Stuck; {
	case stuck == nil:
		return fmt.Errorf("%s is %s, and no step or undo of it needs a verdict; see \"onceward flows get\"", keys.Printable(v.Key), v.State)
	case version != 0 && version != stuck.record.Version:
		return fmt.Errorf("the record with version %s has changed, and %v now holds the run up; see \"onceward flows get\"", r.version, stuck)
	case stuck.record.Resolved && !r.correct:
		return fmt.Errorf("%v was resolved before; --correct replaces that verdict", stuck)
	case !stuck.record.Resolved && r.correct:
		return fmt.Errorf("%v holds the run up, and has no verdict to correct", stuck)
	default:
		return nil
	}
}

// verdict also returns it in words, and puts a refusal in terms of the flags.
func (r *flowResolution) verdict(stuck *stuckView) (onceward.Verdict, string, error) {
	switch verdict, err := keys.Stuck(stuck.record).Verdict(r.happened, r.result); {
	case errors.Is(err, keys.ErrHasRun):
		return verdict, "", fmt.Errorf("nothing was changed: %v has run, so it needs --happened and its --result", stuck)
	case errors.Is(err, keys.ErrUndoResult):
		return verdict, "", usageError("%v holds the run up, and an undo has no --result", stuck)
	case errors.Is(err, keys.ErrStepResult):
		return verdict, "", usageError("%v holds the run up, and --happened needs its --result", stuck)
	case r.happened:
		return verdict, "happened", err
	default:
		return verdict, "did not happen", err
	}
}
