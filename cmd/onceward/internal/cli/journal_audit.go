package cli

import (
	"github.com/spf13/cobra"

	"github.com/onceward/onceward"
)

// addTrailFlags gives --store no default and no variable: a journal belongs to no store, and
// one that is down must not stop a command that never named it.
func (s *settlement) addTrailFlags(cmd *cobra.Command) {
	cmd.Long += "\n\nA journal has no audit trail of its own. Give --store to record the change in a store's."
	cmd.Flags().StringVar(&s.store, "store", "", "`URL` of the store whose audit trail records the change (default: it is not recorded)")
	noEnv(cmd, "store")
	addKeyFileFlag(cmd.Flags())
	addAuditFlags(cmd)
}

// withTrail calls fn with the trail of --store, or with none.
func (s *settlement) withTrail(cmd *cobra.Command, fn func(auditor) error) error {
	switch given := cmd.Flags().Changed; {
	case given("store") && s.store == "":
		return usageError("--store is empty")
	case given("reason") && s.store == "":
		return usageError("--reason needs --store, whose audit trail keeps it")
	case s.store == "":
		return fn(auditor{})
	}
	return withTrailGuard(cmd, s.store, func(g *onceward.Guard) error {
		trail, err := auditorOf(cmd, g, s.action)
		if err != nil {
			return err
		}
		return fn(trail)
	})
}
