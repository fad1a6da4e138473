// Package flow_test runs package flow against real databases, in processes that really die.
// For the full run, which takes minutes: go -C test test -v ./flow -flows 2000
package flow_test

import (
	"flag"
	"testing"

	"github.com/onceward/onceward/test/connect"
	"github.com/onceward/onceward/test/harness"
)

var (
	flows = flag.Int("flows", 500, "how many flows the killed processes run on each database")
	seed  = flag.Uint64("seed", 1, "chooses the orders and the faults; the scheduler chooses the rest")
)

func TestMain(m *testing.M) {
	connect.QuietMySQL()
	harness.PlayRole(map[string]harness.Role{"shop": keepShop, "poisoned": drainWithPoison, "stalled": stallInTx})
	m.Run()
}

func TestFlows(t *testing.T) {
	if testing.Short() {
		t.Skip("these take long, or need a server")
	}
	for name, start := range connect.Databases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := start(t)
			if name == "PgBouncer" || name == "Serializable" {
				t.Run("killed", func(t *testing.T) { endFlows(scene{t, d.Fresh(t)}, *flows/4) })
				return
			}
			t.Run("rules", func(t *testing.T) { playRules(t, d) })
			if name == "PostgreSQL" {
				t.Run("rules on pgxstore", func(t *testing.T) { playRules(t, onPgxstore(d)) })
			}
			t.Run("killed", func(t *testing.T) { play(t, d, everyFlowEnds, onlyStepsInFlightPark) })
		})
	}
}

func playRules(t *testing.T, d connect.Database) {
	rules := []func(scene){
		aStartedFlowExistsOnlyIfItsTransactionCommits, startInATransactionRefusesAnotherInput,
		theTTLCountsFromTheEnd, aFlowThatKillsItsProcessIsSetAside, aResolvedFlowGoesOnInATransaction,
	}
	if d.Server != nil { // SQLite has no link to cut, and one writer at a time
		rules = append(rules, startSeesAFlowThatIsNewerThanItsSnapshot, aCutOffReplicaStartsNoStep, aPausedTransactionIsUndoneToo,
			failOpenRunsNoStepUnguarded, anUnrecordedOutcomeHoldsTheFlowBack, runDoesNotRepeatAFlowThatExpiredUnseen)
	}
	if d.Driver == "pgx" {
		rules = append(rules, runDoesNotPostAgainAfterAStall)
	}
	play(t, d, rules...)
}
