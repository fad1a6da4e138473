// Package storetest checks that an [onceward.Store] keeps its contract. A
// store's own test is one call:
//
//	func TestContract(t *testing.T) {
//		storetest.Run(t, func(t *testing.T) onceward.Store { return openMyStore(t) })
//	}
//
// An [onceward.TxStore] also calls [RunTx].
//
// The checks see a store only through its methods, so they cannot show that it
// survives a crash, or that expired records give their space back.
package storetest

import (
	"context"
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	"github.com/onceward/onceward"
)

// ruleTimeout ends a check whose store hangs. A sound store needs under a second.
const ruleTimeout = 2 * time.Minute

// Run checks each rule of the contract in a subtest, one after another, and
// takes a few seconds. A failure states the rule that was broken.
//
// It calls open once for each subtest. The store need not be empty or private:
// every record is written under a new name that starts with "storetest-". Those
// records are left behind.
func Run(t *testing.T, open func(*testing.T) onceward.Store) {
	t.Helper()
	for _, r := range rules {
		t.Run(r.name, func(t *testing.T) {
			if err := r.verify(t.Context(), open(t)); err != nil {
				t.Error(err)
			}
		})
	}
}

type rule struct {
	name  string
	check func(*probe)
	text  string
}

var rules = []rule{
	{"Absent", checkAbsent, "an absent key reads as the zero Record, and only a Swap from version 0 creates it"},
	{"RoundTrip", checkRoundTrip, "a record comes back as it was written, from empty data to large"},
	{"StaleVersion", checkStaleVersion, "Swap and Delete act only on the live version, and a Swap that loses returns the stored record"},
	{"Resend", checkResend, "sending a Swap twice is harmless"},
	{"WideVersions", checkWideVersions, "versions are kept and compared in all 64 bits"},
	{"NoAliasing", checkNoAliasing, "a store neither keeps the slice that it is given nor shares one that it holds"},
	{"EndedContext", checkEndedContext, "a write that reports success was applied, and one whose error is marked NotDone was not"},
	{"AtomicClaim", checkAtomicClaim, "Swap is atomic: of concurrent claims one wins, and the rest get its record"},
	{"AtomicUpdate", checkAtomicUpdate, "Swap and Delete are atomic: of concurrent writes to one version, one takes effect"},
	{"ClaimDuringDelete", checkClaimDuringDelete, "a Swap from version 0 never returns the zero Record"},
	{"Age", checkAge, "Age is the time since the record's last write, by the store's clock"},
	{"Expiry", checkExpiry, "a record past its TTL is absent to every method"},
	{"RewriteResetsTTL", checkRewriteResetsTTL, "a record lives for the whole TTL of its last write, and for ever if that is zero"},
	{"HugeTTL", checkHugeTTL, "a TTL of any length does not overflow"},
	{"LongestNameAndKey", checkLongest, "every byte counts in a name up to MaxName and a key up to MaxKey"},
	{"OddNamesAndKeys", checkOdd, "names, keys and key prefixes are arbitrary bytes, compared byte for byte"},
	{"Query", checkQuery, "List returns the live records that match every part of the query, and no others"},
	{"Unfinished", checkUnfinished, "Query.Unfinished selects by the mark of a record's last write"},
	{"Paging", checkPaging, "a record that matches throughout a listing appears in it at least once"},
}

func (r rule) verify(ctx context.Context, store onceward.Store) error {
	return r.verifyWith(ctx, store, Work{})
}

func (r rule) verifyWith(ctx context.Context, store onceward.Store, work Work) error {
	ctx, cancel := context.WithTimeout(ctx, ruleTimeout)
	defer cancel()
	p := &probe{ctx: ctx, store: store, work: work, name: "storetest-" + rand.Text()}
	if err := p.run(1, func(int) { r.check(p) }); err != nil {
		return fmt.Errorf("broken rule: %s\n%w", r.text, err)
	}
	return nil
}
