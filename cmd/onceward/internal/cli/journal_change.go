package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/cmd/onceward/internal/deferral"
	"github.com/onceward/onceward/cmd/onceward/internal/folder"
	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/journal"
)

// A settlement is what retry or discard does to failed events.
type settlement struct {
	*journalOptions
	all, dryRun bool
	apply       func(context.Context, *journal.Journal[[]byte], *folder.Folder, []string) error
	action      audit.Action
	done        string
	store       string // of the audit trail, or empty
}

func newJournalRetryCommand(shared *journalOptions) *cobra.Command {
	s := &settlement{journalOptions: shared, apply: retryInJournal, action: audit.Retry, done: "requeued"}
	return s.complete(&cobra.Command{
		Use:   "retry FOLDER {ID... | --all}",
		Short: "Make failed events pending again",
		Long: `Make failed events pending, with no attempts counted. The writer must be stopped,
and tries them when it next starts. If any ID names no failed event, nothing is
changed.

The age of a proxy's deferred request, or of a delivery in its inbox, then counts
from now.`,
		Example: `  onceward journal retry events order-42
  onceward journal retry hdfs://namenode:8020/events --all --take-over`,
	})
}

func newJournalDiscardCommand(shared *journalOptions) *cobra.Command {
	s := &settlement{journalOptions: shared, apply: discardInJournal, action: audit.Discard, done: "discarded"}
	return s.complete(&cobra.Command{
		Use:   "discard FOLDER {ID... | --all}",
		Short: "Delete failed events for good",
		Long: `Delete failed events, which are then never delivered. The writer must be stopped.
If any ID names no failed event, nothing is changed.`,
		Example: `  onceward journal discard events order-42
  onceward journal discard events --all --dry-run`,
	})
}

func retryInJournal(ctx context.Context, j *journal.Journal[[]byte], f *folder.Folder, ids []string) error {
	if f.OnHDFS() { // no proxy has its journal there
		return j.Retry(ctx, ids...)
	}
	return deferral.RetryInJournal(ctx, j, f.Dir, ids...)
}

func discardInJournal(ctx context.Context, j *journal.Journal[[]byte], _ *folder.Folder, ids []string) error {
	return j.Discard(ctx, ids...)
}

// complete gives cmd its flags and its action.
func (s *settlement) complete(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&s.all, "all", false, "act on every failed event")
	cmd.Flags().BoolVar(&s.dryRun, "dry-run", false, "say what would be done, and change nothing")
	cmd.Flags().BoolVar(&s.takeOver, "take-over", false, "on HDFS, take the journal from its writer, which can then accept nothing")
	noEnv(cmd, "all", "take-over")
	s.addTrailFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := s.checkArgs(args); err != nil {
			return err
		}
		return s.withTrail(cmd, func(trail auditor) error {
			return s.run(cmd, args[0], func(f *folder.Folder) error { return s.settle(cmd, trail, f, args[1:]) })
		})
	}
	return cmd
}

func (s *settlement) checkArgs(args []string) error {
	switch {
	case len(args) == 0:
		return usageError("give a folder, or hdfs:// URL")
	case s.all == (len(args) > 1):
		return usageError("after the folder, give either ids or --all")
	case slices.Contains(args[1:], ""):
		return usageError("an id is empty")
	case s.takeOver && !folder.IsHDFS(args[0]):
		return usageError("--take-over is only for HDFS: on a local disk, the lock ends with its process")
	default:
		return nil
	}
}

// settle looks before it locks. Opening a journal writes to it, and may fence off
// its writer, which a mistyped id or folder must not bring about.
func (s *settlement) settle(cmd *cobra.Command, trail auditor, f *folder.Folder, ids []string) error {
	var events []eventView
	err := inspect(cmd, f, func(snapshot *journal.Snapshot, _ *scan) (err error) {
		events, err = selectFailed(cmd.Context(), snapshot, ids)
		return err
	})
	switch {
	case err != nil:
		return err
	case s.dryRun || len(events) == 0:
		return s.report(cmd, events)
	}

	j, err := openPaused(cmd, f)
	if err != nil {
		return err
	}
	// A writer may have been at work until now.
	if events, err = selectFailed(cmd.Context(), j, ids); err == nil {
		chosen := idsOf(events)
		err = trail.do(cmd.Context(), eventSubjects(f.Location(), chosen), func() error { return s.apply(cmd.Context(), j, f, chosen) })
	}
	// Before any output, since a closed pipe ends the process and HDFS would keep its lock.
	closeErr := j.Close()
	if err == nil {
		err = s.report(cmd, events)
	}
	if err == nil && trail.trail == nil && !s.json {
		cmd.PrintErrln("This is in no audit trail. To record such a change, give --store.")
	}
	return errors.Join(err, closeErr)
}

func openPaused(cmd *cobra.Command, f *folder.Folder) (*journal.Journal[[]byte], error) {
	if err := f.CheckUser(); err != nil {
		return nil, err
	}
	s := &scan{w: cmd.ErrOrStderr()}
	never := func(context.Context, []byte) error { return errors.New("the journal is paused") }
	j, err := journal.Open(cmd.Context(), f.Dir, never, journal.Paused(), journal.FS(f.FS),
		journal.OnProgress(s.advance), journal.OnDamage(func(d journal.Damage) { warnOfDamage(cmd, d) }),
		journal.Logger(slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))))
	s.bar.clear()
	switch {
	case !errors.Is(err, journal.ErrLocked):
		return j, err
	case f.OnHDFS():
		// The rest of the error names the writer, and offers --take-over.
		_, rest, _ := strings.Cut(err.Error(), journal.ErrLocked.Error())
		return nil, fmt.Errorf("a writer has %s, so nothing was changed%s", f, rest)
	default:
		return nil, fmt.Errorf("a writer has %s, so nothing was changed: stop it, and try again", f)
	}
}

func idsOf(events []eventView) (ids []string) {
	for _, e := range events {
		ids = append(ids, e.ID)
	}
	return ids
}

func (s *settlement) report(cmd *cobra.Command, events []eventView) error {
	if len(events) == 0 && !s.json {
		cmd.PrintErrln("No events have failed.")
	}
	out := choosePrinter(cmd, s.json, settledLines{cmd.OutOrStdout()})
	for _, e := range events {
		if err := out.print(settledView{e, s.done, s.dryRun}); err != nil {
			return err
		}
	}
	return out.close()
}
