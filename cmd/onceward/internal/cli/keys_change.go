package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/storeurl"
	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/internal/operator/keys"
)

// changeOptions are the flags that forget, redact and resolve share.
type changeOptions struct {
	*keysOptions
	all, dryRun    bool
	version        string
	force, rebuild bool
	// scrub, if set, is called once any record has been changed.
	scrub func(*onceward.Guard) error
}

// An outcome is what became of one key. Its JSON is kept for ever.
type outcome struct {
	Key       string `json:"key"`
	KeyBase64 string `json:"key_base64,omitempty"`
	Outcome   string `json:"outcome"`
	DryRun    bool   `json:"dry_run,omitempty"`
	Error     string `json:"error,omitempty"`
	// Records are those that the key named, as they were before the change.
	Records []keys.View `json:"records"`
}

// A target is a key and its one record, or the reason why it has no such record.
type target struct {
	key     string
	records []keys.Record
	err     error
}

func newKeysForgetCommand(shared *keysOptions) *cobra.Command {
	o := &changeOptions{keysOptions: shared}
	cmd := &cobra.Command{
		Use:   "forget {KEY... | --all FILTER...}",
		Short: "Remove keys, so that they can run again",
		Long: `Remove the records of keys. A retry with a forgotten key runs again, even if it
ran before. A key that is still running is refused, and so, without --force, is a
record of a flow that has not ended.`,
		Example: `  onceward keys forget order-42
  onceward keys forget --all --state done --prefix test- --dry-run`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.all && !o.filtered() {
				return usageError("--all needs a filter, such as --state done")
			}
			o.scrub = func(g *onceward.Guard) error {
				// To free a key is the job, and that is done.
				if err := keys.Scrub(cmd.Context(), g, false); err != nil {
					cmd.PrintErrf("Warning: %v.\n", err)
				}
				return nil
			}
			return o.change(cmd, args, keys.Forget{}, "forgotten")
		},
	}
	o.addFlags(cmd)
	o.addForceFlag(cmd)
	o.addStateFlag(cmd)
	o.addStatusFlag(cmd)
	return cmd
}

func (o *changeOptions) addFlags(cmd *cobra.Command) {
	o.addRangeFlags(cmd)
	cmd.Flags().BoolVar(&o.all, "all", false, "act on every key that the filters select")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "say what would be done, and change nothing")
	cmd.Flags().StringVar(&o.version, "version", "", "act only on the record with this `VERSION`, as get shows it")
	addAuditFlags(cmd)
}

func (o *changeOptions) addForceFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.force, "force", false, "also forget or correct a record of a flow that has not ended")
}

func (o *changeOptions) checkSelection(args []string) (version uint64, err error) {
	switch {
	case o.all == (len(args) > 0):
		return 0, usageError("give either keys or --all")
	case !o.all && o.filter.Prefix != "":
		return 0, usageError("--prefix goes with --all")
	case o.version == "":
		return 0, nil
	case len(args) != 1:
		return 0, usageError("--version goes with exactly one key")
	}
	if version, err = keys.ParseVersion(o.version); err != nil {
		return 0, usageError("--version: %w", err)
	}
	return version, nil
}

// change applies c to each selected key, and reports it with the word done. A
// key that is refused does not stop the rest; a store that fails does.
func (o *changeOptions) change(cmd *cobra.Command, args []string, c keys.Change, done string) error {
	version, err := o.checkSelection(args)
	if err != nil {
		return err
	}
	return o.run(cmd, args, func(g *onceward.Guard) (err error) {
		editor := keys.Editor{Guard: g, DryRun: o.dryRun, Force: o.force}
		if editor.Trail, editor.By, err = auditOf(cmd, g); err != nil {
			return err
		}
		out := choosePrinter(cmd, o.json, outcomeLines{cmd.OutOrStdout()})
		var total, failed int
		defer func() {
			err = errors.Join(err, out.close())
			if o.scrub != nil && !o.dryRun && (total > failed || o.rebuild) {
				err = errors.Join(err, o.scrub(g))
			}
		}()
		for t, err := range o.targets(cmd.Context(), g, args, version) {
			if err != nil {
				return err
			}
			if t.err == nil {
				t.err = editor.Apply(cmd.Context(), c, t.records[0])
			}
			if err := out.print(o.outcome(t, done)); err != nil {
				return err
			}
			if errors.Is(t.err, audit.ErrNotRecorded) {
				return fmt.Errorf("stopped at %s: %w", keys.Printable(t.key), t.err)
			}
			if errors.Is(t.err, onceward.ErrUnavailable) {
				return fmt.Errorf("stopped at %s, which may or may not be %s: %w", keys.Printable(t.key), done, t.err)
			}
			total++
			if t.err != nil {
				failed++
			}
		}
		if failed > 0 {
			return fmt.Errorf("%d of %d keys failed", failed, total)
		}
		if total == 0 && !o.json {
			cmd.PrintErrln("No keys match.")
		}
		return nil
	})
}

func (o *changeOptions) targets(ctx context.Context, g *onceward.Guard, args []string, version uint64) iter.Seq2[target, error] {
	return func(yield func(target, error) bool) {
		if o.all {
			for r, err := range keys.List(ctx, g, o.filter) {
				if !yield(target{key: r.ClientKey, records: []keys.Record{r}}, err) {
					return
				}
			}
		}
		for i, key := range args {
			// A second pass over a key could meet the run that the first let in.
			if slices.Contains(args[:i], key) {
				continue
			}
			records, err := keys.One(ctx, g, o.filter, key, version)
			if !yield(target{key, records, err}, nil) {
				return
			}
		}
	}
}

func (o *changeOptions) outcome(t target, done string) outcome {
	out := outcome{Key: t.key, KeyBase64: keys.Exact(t.key), Outcome: done, DryRun: o.dryRun, Records: []keys.View{}}
	for _, r := range t.records {
		out.Records = append(out.Records, r.View(false))
	}
	if t.err != nil {
		out.Outcome, out.Error = "failed", strings.ReplaceAll(t.err.Error(), "onceward: ", "")+advice(t.err)+adviseOnFlow(t)
		// It may be a store's URL, with --store left out.
		out.Key, out.Error = storeurl.Hide(out.Key, []string{t.key}), storeurl.Hide(out.Error, []string{t.key})
	}
	return out
}

func advice(err error) string {
	switch {
	case errors.Is(err, keys.ErrAmbiguous):
		return "; pick one with --name, --caller, --scope or --version"
	case errors.Is(err, keys.ErrUnfinishedFlow):
		return `; use "onceward flows", or --force to forget or correct it all the same`
	case errors.Is(err, keys.ErrResolved):
		return "; --correct replaces that verdict"
	case errors.Is(err, keys.ErrNeedsResponse):
		return "; use --status and --body"
	case errors.Is(err, keys.ErrNeedsReply):
		return "; use --reply, or --code and --message"
	case errors.Is(err, keys.ErrNeedsResult):
		return "; use --result"
	default:
		return ""
	}
}
