package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/flagtype"
	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/oncehttp"
)

// auditPage is large, since on Redis each page costs a scan. At 15 KiB an entry, it holds at most 60 MiB.
const auditPage = 4096

// An auditListing is one run of audit list.
type auditListing struct {
	*auditOptions
	filter               audit.Filter
	action, via, outcome flagtype.Choice
	limit                int
	cursor               string

	listed, unreadable int
}

func newAuditListCommand(shared *auditOptions) *cobra.Command {
	l := &auditListing{
		auditOptions: shared,
		action:       choiceOf(audit.Resolve, audit.Correct, audit.Forget, audit.Redact, audit.Retry, audit.Discard, audit.Abort, audit.Configure),
		via:          choiceOf(audit.Console, audit.API, audit.CLI, audit.Reconcile, audit.Service),
		outcome:      choiceOf(audit.Done, audit.Changed, audit.Refused, audit.Unknown),
	}
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the entries of the audit trail, newest first",
		Long: `List the entries of the audit trail, newest first.

OUTCOME is "done"; "changed" or "refused" if nothing was done; or "unknown" if
the change is under way, or may or may not have been made.`,
		Example: `  onceward audit list --actor ann --newer-than 7d
  onceward audit list --outcome unknown
  onceward audit list --limit 100 --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := l.check(cmd); err != nil {
				return err
			}
			return withTrailGuard(cmd, l.store, func(g *onceward.Guard) error { return l.list(cmd, audit.Of(g)) })
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&l.filter.Actor, "actor", "", "only changes by the person or token with this `NAME`")
	flags.StringVar(&l.filter.Text, "search", "", "only entries with this `TEXT` in their key, id, name, caller, path, step or reason")
	flags.Var((*flagtype.Age)(&l.filter.OlderThan), "older-than", "only changes at least this long ago")
	flags.Var((*flagtype.Age)(&l.filter.NewerThan), "newer-than", "only changes at most this long ago")
	flags.IntVar(&l.limit, "limit", 0, "stop after `N` entries, and say how to go on (default: list all)")
	flags.StringVar(&l.cursor, "cursor", "", "go on from the `CURSOR` at which an earlier --limit stopped")
	for name, choice := range map[string]*flagtype.Choice{"action": &l.action, "via": &l.via, "outcome": &l.outcome} {
		flags.Var(choice, name, fmt.Sprintf("only entries with this %q", name))
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choice.Choices, cobra.ShellCompDirectiveNoFileComp)))
	}
	noEnv(cmd, "actor", "search", "older-than", "newer-than", "limit", "cursor", "action", "via", "outcome")
	return cmd
}

func choiceOf[S ~string](words ...S) (c flagtype.Choice) {
	for _, word := range words {
		c.Choices = append(c.Choices, string(word))
	}
	return c
}

func (l *auditListing) check(cmd *cobra.Command) error {
	// An unset shell variable must not widen a selection.
	for _, name := range []string{"actor", "search", "cursor"} {
		if f := cmd.Flag(name); f.Changed && f.Value.String() == "" {
			return usageError("--%s is empty", name)
		}
	}
	switch given := cmd.Flags().Changed; {
	case l.filter.OlderThan < 0:
		return usageError("--older-than is negative")
	case given("newer-than") && l.filter.NewerThan <= l.filter.OlderThan:
		return usageError("--newer-than must be above zero, and above --older-than")
	case given("limit") && l.limit < 1:
		return usageError("--limit must be 1 or more")
	}
	l.filter.Action, l.filter.Via, l.filter.Outcome = audit.Action(l.action.Value), audit.Via(l.via.Value), audit.Outcome(l.outcome.Value)
	return nil
}

func (l *auditListing) list(cmd *cobra.Command, trail *audit.Trail) error {
	out := choosePrinter(cmd, l.json, auditTable{newEventTable(cmd.OutOrStdout())})
	err := l.print(cmd.Context(), trail, out)
	if errors.Is(err, audit.ErrCursor) {
		return usageError("--cursor: %w", err)
	}
	err = errors.Join(err, out.close())
	if l.unreadable > 0 {
		cmd.PrintErrf("Warning: %d of the entries cannot be read, and are listed whether or not they match. If they are encrypted, give --%s or %s.\n",
			l.unreadable, keyFileFlag, keysVariable)
	}
	switch {
	case err != nil:
	case l.cursor != "":
		cmd.PrintErrf("There may be more. To go on, add: --cursor %s\n", l.cursor)
	case l.listed == 0 && !l.json:
		cmd.PrintErrln("No entries match.")
	}
	return err
}

// print leaves in l.cursor where it stopped.
func (l *auditListing) print(ctx context.Context, trail *audit.Trail, out printer[audit.View]) error {
	for more := true; more; more = l.cursor != "" && l.listed != cmp.Or(l.limit, -1) {
		size := auditPage
		if l.limit > 0 {
			size = min(size, l.limit-l.listed)
		}
		entries, next, err := trail.Page(ctx, l.filter, l.cursor, size)
		if err != nil {
			return err
		}
		for _, e := range entries {
			if err := out.print(e.View()); err != nil {
				return err
			}
			if e.Unreadable != "" {
				l.unreadable++
			}
		}
		l.cursor, l.listed = next, l.listed+len(entries)
	}
	return nil
}

// shownKey returns a subject's key or id as an operator knows it.
func shownKey(s audit.SubjectView) string {
	if s.Path != "" || s.Caller != "" { // an HTTP request's or an RPC's, which is known by the client's part
		s.Key, _ = oncehttp.SplitKey(s.Key)
	}
	return s.Key + s.ID
}

// An auditTable prints a row for each entry.
type auditTable struct{ *eventTable }

func (t auditTable) print(v audit.View) error {
	s, action := v.Subject, string(v.Action)
	if v.Verdict != "" {
		action += " " + string(v.Verdict)
	}
	if v.RPCCode != "" {
		action += " " + v.RPCCode
	}
	if v.Status != 0 {
		action += fmt.Sprintf(" %d", v.Status)
	}
	if v.ByHand {
		action += " (by hand)"
	}
	outcome := string(v.Outcome)
	if v.Unreadable != "" {
		outcome = "unreadable"
	}
	return t.row("TIME\tACTOR\tVIA\tACTION\tKIND\tNAME\tKEY OR ID\tPATH OR STEP\tOUTCOME\tREASON", []string{
		v.Time.Format(time.RFC3339), v.Actor, string(v.Via), action, string(s.Kind), s.Name + s.Queue, shownKey(s),
		strings.TrimSpace(s.Path + " " + s.Step), outcome, cmp.Or(v.Unreadable, v.Reason),
	})
}
