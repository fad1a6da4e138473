package cli

import (
	"context"
	"log/slog"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/flagtype"
	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/internal/operator/keys"
)

// maxAuditText is what an entry keeps of a text.
const maxAuditText = 1024

// addAuditFlags adds the flags of a command whose changes go into the audit trail. [auditOf] reads them.
func addAuditFlags(cmd *cobra.Command) {
	addSignatureFlags(cmd)
	cmd.Flags().Var(new(flagtype.Age), "audit-retention", "keep new audit entries this long from now on; 0 is for ever (default: as last set in the store, or 400d)")
	cmd.Flags().Lookup("audit-retention").DefValue = "0" // so that help shows no default of its own
}

func addSignatureFlags(cmd *cobra.Command) {
	cmd.Flags().String("reason", "", "`TEXT` that says why, for the audit trail")
	cmd.Flags().String("actor", "", "`NAME` of who does this, for the audit trail (default: your user name)")
	noEnv(cmd, "reason")
}

// signatureOf returns an entry that has who and why.
func signatureOf(cmd *cobra.Command) (audit.Entry, error) {
	actor := cmd.Flag("actor")
	by := audit.Entry{Via: audit.CLI, Actor: actor.Value.String(), Reason: cmd.Flag("reason").Value.String()}
	switch {
	case !actor.Changed:
		by.Actor = userName()
	case strings.TrimSpace(by.Actor) == "":
		return by, usageError("--actor is empty")
	}
	if len(by.Actor) > maxAuditText || len(by.Reason) > maxAuditText {
		return by, usageError("--actor and --reason can have up to %d bytes each", maxAuditText)
	}
	return by, nil
}

// trailOf returns g's trail, with its warnings on cmd's standard error.
func trailOf(cmd *cobra.Command, g *onceward.Guard) *audit.Trail {
	trail := audit.Of(g)
	trail.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	trail.Missed = func(e audit.Entry, err error) {
		cmd.PrintErrf("Warning: the %s of %s is not in the audit trail, since the store would take no entry: %s\n",
			e.Action, keys.Printable(shownKey(e.View().Subject)), strings.ReplaceAll(err.Error(), "onceward: ", ""))
	}
	return trail
}

// auditOf returns g's trail, and an entry that has who and why. The caller adds the action and the subject.
func auditOf(cmd *cobra.Command, g *onceward.Guard) (*audit.Trail, audit.Entry, error) {
	by, err := signatureOf(cmd)
	if err != nil {
		return nil, by, err
	}
	retention := cmd.Flag("audit-retention")
	keep := time.Duration(*retention.Value.(*flagtype.Age))
	if keep < 0 {
		return nil, by, usageError("--audit-retention is negative")
	}
	trail := trailOf(cmd, g)
	if retention.Changed {
		trail.NewRetention = &keep
	}
	return trail, by, nil
}

// An auditor puts a command's changes into a trail. With no trail, it only makes them.
type auditor struct {
	trail *audit.Trail
	by    audit.Entry
}

func auditorOf(cmd *cobra.Command, g *onceward.Guard, action audit.Action) (auditor, error) {
	trail, by, err := auditOf(cmd, g)
	by.Action = action
	return auditor{trail, by}, err
}

// do makes one change to all the subjects, each of which gets an entry with the change's outcome.
func (a auditor) do(ctx context.Context, subjects []audit.Subject, change func() error) error {
	if len(subjects) == 0 {
		return nil
	}
	entries := slices.Repeat([]audit.Entry{a.by}, len(subjects))
	for i, subject := range subjects {
		entries[i].Subject = subject
	}
	return a.trail.DoAll(ctx, entries, func() []error { return slices.Repeat([]error{change()}, len(entries)) })[0]
}

func eventSubjects(queue string, ids []string) (subjects []audit.Subject) {
	for _, id := range ids {
		subjects = append(subjects, audit.Event(queue, id))
	}
	return subjects
}

// userName falls back to the user's number, since a container's user may have no name.
func userName() string {
	if u, err := user.Current(); err == nil && u.Username != "" {
		return u.Username
	}
	return "uid " + strconv.Itoa(os.Getuid())
}
