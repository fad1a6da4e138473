package outbox_test

import (
	"testing"

	"github.com/onceward/onceward/test/connect"
)

func TestOutbox(t *testing.T) {
	for name, start := range connect.Databases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := start(t)
			t.Run("rules", func(t *testing.T) {
				play(t, d,
					anEventExistsOnlyIfItsTransactionCommits, aPostJoinsTheRunningCall, anUnfinishedIDIsPostedOnce, aDelayIsKept,
					bytesComeBackWhole, outboxesKeepToTheirOwnEvents, eventsAreEncrypted, aNewerSchemaIsRefused,
					aKeyRunsInOrderOnTwoReplicas, aFailedEventHoldsUpOnlyItsKey, aWaitingEventHoldsUpOnlyItsKey,
					failuresAreRetriedThenKept, theFailureHandlerFinishesAnEvent, anUndecodableEventIsSetAside, attemptsSlowWhileTheTargetIsDown,
					aLeaseIsRenewed, closeHandsEventsOn, shutdownLetsAttemptsFinish, everyEventIsListed, oneOfARetryAndADiscardWins,
					aPostThatFailsStoresNothing, aReplicaWithoutTheKeyLeavesEventsToOthers)
				if d.Server != nil { // SQLite has one writer at a time
					play(t, d, anOpenTransactionStallsNothing, postersDoNotDeadlock, aLateCommitKeepsItsKeyInSingleFile, postsThatWouldGoAstrayAreRefused)
				}
				if name == "PostgreSQL" || name == "MariaDB" {
					play(t, d, aLateWordCountsForNothing, aLostReplyLosesNoEvent, shutdownTellsOfAnOutcomeThatWasNotRecorded)
				}
				if name == "SQLite" && !testing.Short() || name == "PostgreSQL" {
					play(t, d, anEventThatKillsItsProcessIsParked, failingEventsDoNotStarveASoundOne)
				}
			})
			t.Run("killed", func(t *testing.T) { threeProcessesLoseNothing(scene{t, d.Fresh(t)}) })
		})
	}
}
