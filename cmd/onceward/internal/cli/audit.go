package cli

import (
	"fmt"
	"log/slog"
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

Only --store, --json and the encryption keys are read from the environment, so
that a forgotten variable cannot hide an entry.`,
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
	return &cobra.Command{
		Use:   "retention [DURATION]",
		Short: "Show or set how long new entries are kept",
		Long: `Show or set how long new entries are kept, where 0 is for ever. The store
remembers it, so it holds for every service, console and command that uses the
store. Entries that are already there keep the life that they were given.`,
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
			return withTrailGuard(cmd, o.store, func(g *onceward.Guard) error {
				trail := audit.Of(g)
				trail.Retention = wanted
				kept, err := trail.KeepRetention(cmd.Context())
				if err != nil {
					return err
				}
				return o.printRetention(cmd, kept)
			})
		},
	}
}

func (o *auditOptions) printRetention(cmd *cobra.Command, kept time.Duration) error {
	const day = 24 * time.Hour
	text := kept.String()
	switch {
	case o.json:
		return printJSON(cmd, map[string]float64{"retention_seconds": kept.Seconds()})
	case kept == 0:
		text = "ever"
	case kept%day == 0:
		text = fmt.Sprintf("%dd", kept/day)
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "New entries are kept for %s.\n", text)
	return err
}
