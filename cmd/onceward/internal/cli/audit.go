package cli

import (
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/internal/duration"
)

// auditOptions are the flags that the audit commands share.
type auditOptions struct {
	store string
	json  bool
}

func newAuditCommand() *cobra.Command {
	o := &auditOptions{}
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "See who resolved, retried or discarded what, when and why",
		Long: `Read the audit trail of a store. It has the changes that came from the console,
the admin API, these commands and reconciles.

A listing reads only --store, --json and the encryption keys from the environment,
so that a forgotten variable cannot hide an entry.`,
		Example: `  onceward audit list --newer-than 1d
  onceward audit list --search order-42 --json
  onceward audit retention 730d`,
	}
	cmd.PersistentFlags().StringVar(&o.store, "store", defaultStore, "`URL` of the store: sqlite:PATH, redis://, postgres:// or mysql://")
	cmd.PersistentFlags().BoolVar(&o.json, "json", false, "print a JSON array, for scripts")
	addKeyFileFlag(cmd.PersistentFlags())
	for _, sub := range []*cobra.Command{newAuditListCommand(o), newAuditRetentionCommand(o)} {
		sub.ValidArgsFunction = cobra.NoFileCompletions
		cmd.AddCommand(sub)
	}
	return cmd
}

// withTrailGuard calls fn with a Guard on a store that exists, which has cmd's encryption keys.
func withTrailGuard(cmd *cobra.Command, url string, fn func(*onceward.Guard) error) error {
	secrets, err := encryptionKeys(cmd)
	if err != nil {
		return err
	}
	return withStore(cmd, url, false, slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)), func(store onceward.Store) error {
		g, err := onceward.New(store, append(encryption(secrets), onceward.Logger(nil), onceward.StoreTimeout(keysStoreTimeout))...)
		if err != nil {
			return err
		}
		return fn(g)
	})
}

func newAuditRetentionCommand(o *auditOptions) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retention [DURATION]",
		Short: "Show or set how long new entries are kept",
		Long: `Show or set how long new entries are kept, where 0 is for ever. The store
remembers it, so it holds for every service, console and command that uses the
store. Entries that are already there keep the life that they were given.
A change is itself recorded.`,
		Example: `  onceward audit retention
  onceward audit retention 730d`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var wanted *time.Duration
			if len(args) == 1 {
				d, err := duration.Parse(args[0])
				if err != nil || d < 0 {
					return usageError("the retention is a duration such as 90d, or 0 for ever")
				}
				wanted = &d
			}
			by, err := signatureOf(cmd)
			if err != nil {
				return err
			}
			return withTrailGuard(cmd, o.store, func(g *onceward.Guard) error {
				trail := trailOf(cmd, g)
				if wanted != nil {
					err := trail.SetRetention(cmd.Context(), by, *wanted)
					if err != nil {
						return err
					}
				}
				kept, err := trail.Retention(cmd.Context())
				if err != nil {
					return err
				}
				return o.printRetention(cmd, kept)
			})
		},
	}
	addSignatureFlags(cmd)
	return cmd
}

// A retentionView is what is shown of the retention. Its JSON is kept for ever.
type retentionView struct {
	Seconds float64 `json:"retention_seconds"`
}

func (o *auditOptions) printRetention(cmd *cobra.Command, kept time.Duration) error {
	if o.json {
		return printJSON(cmd, retentionView{kept.Seconds()})
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "New entries are kept for %s.\n", strings.TrimPrefix(audit.FormatRetention(kept), "for "))
	return err
}
