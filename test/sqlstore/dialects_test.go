package sqlstore_test

import (
	"context"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/sqlstore"
	"github.com/onceward/onceward/store/storetest"
)

type check = func(*testing.T, database)

var (
	everywhere = []check{
		schemaIsCreatedByManyAtOnce, printedSchemaIsEnough, keepsTheRulesOfTransactions, callsChooseTheirIsolation,
		transactionsCommitAllOrNothing, heldKeysAreInProgress, transactionsShareASmallPool, endingTheTransactionIsAnError,
		transactionsQueuePastTheStoreTimeout, nestedTransactionWithNoSeatFailsAtOnce,
	}
	onServers = []check{
		keepsTheContract, heldKeysStallNoOthers, replicasAgreeOnOneWinner, oneKeyTwiceInABatch,
		sweeperSkipsHeldRows, lostRepliesAreNotCalledNotDone, workKeepsItsLockTimeout, needsNoRightToCreate,
		nestedTransactionsOutlastAFullPool, readOnlyConnectionsAreDropped, failedSweepIsLogged,
		listingReadsWhatItReturns, findingAKeyReadsLittleOfEachName,
		rollbackAroundANestedCallIsLogged,
	}
	onInnoDB = []check{
		newKeysDoNotDeadlock, deadlockedWorkCommitsNothing, implicitCommitLosesNothingUnseen, duplicatesLeaveNoSessions,
		demotedServerIsLeft, resultOverThePacketIsNotKept,
	}
)

// runChecks shares one server between checks, each of which has its own table.
func runChecks(t *testing.T, d database, checks ...check) {
	for _, c := range checks {
		name := runtime.FuncForPC(reflect.ValueOf(c).Pointer()).Name()
		t.Run(name[strings.LastIndex(name, ".")+1:], func(t *testing.T) { c(t, d) })
	}
}

func keepsTheContract(t *testing.T, d database) {
	r := d.replica(t, newTable())
	storetest.Run(t, func(*testing.T) onceward.Store { return r.Store })
}

func keepsTheRulesOfTransactions(t *testing.T, d database) {
	r, marks := d.replica(t, newTable()), newTable()
	run(t, r.db, "CREATE TABLE "+marks+" (mark VARCHAR(32))")
	storetest.RunTx(t, r.Store, storetest.Work{
		Write: func(ctx context.Context, mark string) error {
			_, err := sqlstore.TxFrom(ctx).ExecContext(ctx, "INSERT INTO "+marks+" VALUES ('"+mark+"')")
			return err
		},
		Written: func(ctx context.Context, mark string) (found bool, err error) {
			err = r.db.QueryRowContext(ctx, "SELECT count(*) > 0 FROM "+marks+" WHERE mark = '"+mark+"'").Scan(&found)
			return found, err
		},
	})
}

func TestSQLite(t *testing.T) {
	t.Parallel()
	runChecks(t, sqlite(t), append(everywhere, writersQueueBehindATransaction)...)
}

func TestPostgreSQL(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	runChecks(t, d, everywhere...)
	runChecks(t, d, onServers...)
	runChecks(t, d, pgxTransactionInTheWorkRepeatsNothing, readOnlyConnectionsLeavePgxpool, pgxRecipeLeavesRoomForRenewals,
		sweepPassesDeletedRowsOnce, narrowIndexIsPointedOut, takesSevenRoundTrips, unreadReplaysWaitForNothing, resultIsStoredOnlyInTheClaimsTransaction,
		readOnlyWorkIsStored)
	t.Run("serializable", func(t *testing.T) {
		runChecks(t, d.with("default_transaction_isolation=serializable&timezone=Asia/Tokyo"),
			schemaIsCreatedByManyAtOnce, keepsTheContract, keepsTheRulesOfTransactions, replicasAgreeOnOneWinner, transactionsShareASmallPool)
	})
	t.Run("behind PgBouncer", func(t *testing.T) {
		runChecks(t, behindPgBouncer(t, d), schemaIsCreatedByManyAtOnce, keepsTheContract, heldKeysAreInProgress, transactionsShareASmallPool,
			endingTheTransactionIsAnError, keepsTheRulesOfTransactions, callsChooseTheirIsolation)
	})
}

func TestMariaDB(t *testing.T) {
	t.Parallel()
	checkInnoDB(t, mariaDB(t), "tx_isolation")
}

func TestMySQL(t *testing.T) {
	t.Parallel()
	checkInnoDB(t, mySQL(t), "transaction_isolation")
}

// checkInnoDB takes the server's name for the isolation level's variable.
func checkInnoDB(t *testing.T, d database, isolation string) {
	runChecks(t, d, everywhere...)
	runChecks(t, d, onServers...)
	runChecks(t, d, onInnoDB...)
	t.Run("read uncommitted", func(t *testing.T) {
		runChecks(t, d.with(isolation+"='READ-UNCOMMITTED'&clientFoundRows=true&time_zone='-09:00'&interpolateParams=true"),
			keepsTheContract, transactionsCommitAllOrNothing)
	})
	t.Run("serializable", func(t *testing.T) {
		runChecks(t, d.with(isolation+"='SERIALIZABLE'"),
			replicasAgreeOnOneWinner, heldKeysAreInProgress, transactionsShareASmallPool, newKeysDoNotDeadlock)
	})
}

func behindPgBouncer(t *testing.T, d database) database {
	d.dsn = testserver.PgBouncer(t, d.server).URL
	return d
}
