package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward/cmd/onceward/internal/folder"
	"github.com/onceward/onceward/internal/operator/keys"
	"github.com/onceward/onceward/journal"
)

// journalOptions are the flags that the journal commands share.
type journalOptions struct{ json, takeOver bool }

func newJournalCommand() *cobra.Command {
	o := &journalOptions{}
	cmd := &cobra.Command{
		Use:   "journal",
		Short: "Inspect a journal, and retry or discard its failed events",
		Long: `Inspect a journal, and retry or discard its failed events. list and verify work
beside a running writer; retry and discard need it stopped.

FOLDER is a path, or hdfs://[USER@]HOST:PORT/PATH. With no USER, it is
HADOOP_USER_NAME or else the current user.

Only --json, --dry-run, --actor, --audit-retention and the encryption keys are
read from the environment, so that a forgotten variable cannot change which
events are shown or touched.`,
		Example: `  onceward journal list events --state failed
  onceward journal retry events order-42
  onceward journal verify hdfs://namenode:8020/events`,
	}
	cmd.PersistentFlags().BoolVar(&o.json, "json", false, "print a JSON array, for scripts")
	for _, sub := range []*cobra.Command{
		newJournalListCommand(o), newJournalVerifyCommand(o), newJournalRetryCommand(o), newJournalDiscardCommand(o),
	} {
		sub.ValidArgsFunction = completeFolder
		cmd.AddCommand(sub)
	}
	return cmd
}

func completeFolder(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return nil, cobra.ShellCompDirectiveFilterDirs
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

func oneFolder(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return usageError("give one folder, or hdfs:// URL")
	}
	return nil
}

// run calls fn with the named folder.
func (o *journalOptions) run(cmd *cobra.Command, name string, fn func(*folder.Folder) error) error {
	f, err := folder.Open(cmd.Context(), name, o.takeOver)
	if errors.Is(err, folder.ErrInvalid) {
		return usageError("%w", err)
	}
	if err == nil {
		defer func() { _ = f.Close() }() // all that was written is synced by then
		err = fn(f)
	}
	if err == nil {
		return nil
	}
	// An error can hold a path, or a server's words.
	var lines []string
	for line := range strings.Lines(err.Error()) {
		lines = append(lines, keys.Printable(strings.TrimPrefix(strings.TrimSpace(line), "journal: ")))
	}
	return errors.New(strings.Join(lines, "\n"))
}

// A scan follows the reading of a journal's files.
type scan struct {
	w      io.Writer
	bar    progress
	files  int
	damage []journal.Damage
}

func (s *scan) advance(done, total int) {
	if done == 1 { // reading starts again if a writer deletes a file
		s.bar = countProgress(s.w, "Reading files", int64(total))
	}
	s.files = total
	s.bar.add(1)
	if done == total {
		s.bar.clear()
	}
}

// inspect reads the journal, and calls fn with it and with what the reading found.
func inspect(cmd *cobra.Command, f *folder.Folder, fn func(*journal.Snapshot, *scan) error) error {
	s := &scan{w: cmd.ErrOrStderr()}
	snapshot, err := journal.Inspect(cmd.Context(), f.Dir, journal.FS(f.FS), journal.OnProgress(s.advance),
		journal.OnDamage(func(d journal.Damage) { s.damage = append(s.damage, d) }))
	if err != nil {
		s.bar.clear()
		return err
	}
	if s.files == 0 {
		cmd.PrintErrf("%s has no journal files: either every event is done, or it is the wrong folder.\n", f)
	}
	return errors.Join(fn(snapshot, s), snapshot.Close())
}

func warnOfDamage(cmd *cobra.Command, d journal.Damage) {
	text := fmt.Sprintf("Warning: %s are damaged, and any event in them is lost.", stretchOf(d))
	if d.Copy != "" {
		text += " They are kept in " + d.Copy + "."
	}
	cmd.PrintErrln(text)
}
