package sqlstore_test

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/storetest"
)

type check = func(*testing.T, database)

var (
	everywhere = []check{
		schemaIsCreatedByManyAtOnce, printedSchemaIsEnough,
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
		sweepPassesDeletedRowsOnce, narrowIndexIsPointedOut)
	t.Run("serializable", func(t *testing.T) {
		runChecks(t, d.with("default_transaction_isolation=serializable&timezone=Asia/Tokyo"),
			schemaIsCreatedByManyAtOnce, keepsTheContract, replicasAgreeOnOneWinner, transactionsShareASmallPool)
	})
	t.Run("behind PgBouncer", func(t *testing.T) {
		runChecks(t, behindPgBouncer(t, d), schemaIsCreatedByManyAtOnce, keepsTheContract, heldKeysAreInProgress, transactionsShareASmallPool,
			endingTheTransactionIsAnError)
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

// behindPgBouncer has fewer server connections than clients, and takes them in turn.
func behindPgBouncer(t *testing.T, d database) database {
	bouncer := testserver.Start(t, testserver.Spec{
		Program: "pgbouncer", Package: "pgbouncer", Ready: "process up", Unprivileged: true,
		Args: func(s *testserver.Server) []string {
			return []string{s.WriteFile("pgbouncer.ini", fmt.Sprintf(`[databases]
postgres = host=127.0.0.1 port=%s user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
`, d.server.Port, s.Port))}
		},
	})
	d.dsn = strings.Replace(d.dsn, d.server.Addr, bouncer.Addr, 1)
	return d.with("default_query_exec_mode=exec")
}
