package formats

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/onceward/onceward"
)

var encryptionKey = bytes.Repeat([]byte{0x5a}, 32)

// The guards are never shut down, which would end the claim that is running.
func newCaller(t *testing.T, store onceward.Store) *caller {
	t.Helper()
	guard, err := onceward.New(store, onceward.Logger(nil), onceward.Lease(century))
	check(t, err)
	encrypting, err := onceward.New(store, onceward.Logger(nil), onceward.Encrypt(encryptionKey))
	check(t, err)
	return &caller{guard: guard, encrypting: encrypting, runs: new(int)}
}

// writeRecords makes every call in an empty store, and saves the listing in dir.
func writeRecords(t *testing.T, store onceward.Store, dir string) {
	c := newCaller(t, store)
	for _, call := range calls {
		if _, err := call.send(t.Context(), c); err != nil && !errors.Is(err, call.err) {
			t.Fatalf("%s: %v", call.name, err)
		}
	}
	save(t, dir, listingFile, listRecords(t, c.encrypting, onceward.Query{}))
}

// readRecords wants every record as it was listed, and an answer from it to each call.
func readRecords(t *testing.T, store onceward.Store, dir string) {
	c := newCaller(t, store)
	listing := listRecords(t, c.encrypting, onceward.Query{})
	checkListing(t, dir, listing)
	if n := strings.Count(listing, "\n"); n != len(calls) {
		t.Errorf("there are %d records for %d calls", n, len(calls))
	}
	if got := listRecords(t, c.guard, onceward.Query{Unfinished: true}); strings.Count(got, "\n") != 2 {
		t.Errorf("want one record running and one in doubt, got\n%s", got)
	}

	for _, call := range calls {
		*c.runs = 0
		switch got, err := call.send(t.Context(), c); {
		case *c.runs > 0:
			t.Errorf("%s: the work ran again", call.name)
		case !errors.Is(err, call.err):
			t.Errorf("%s: got the error %v, want %v", call.name, err, call.err)
		case err == nil && fmt.Sprint(got) != call.replay:
			t.Errorf("%s: got %v, want %s", call.name, got, call.replay)
		}
	}

	// A kept record can still be replaced, by its version.
	doubted, err := c.guard.Get(t.Context(), "charge", "timed-out")
	check(t, err)
	check(t, c.guard.Resolve(t.Context(), doubted, onceward.Happened(receipt{8, "found"})))
	if got, err := do("timed-out", nil)(t.Context(), c); err != nil || got != (receipt{8, "found"}) {
		t.Errorf("the resolved key gave %v, %v", got, err)
	}
}

func listRecords(t *testing.T, g *onceward.Guard, q onceward.Query) string {
	t.Helper()
	var lines []string
	for e, err := range g.List(t.Context(), q) {
		check(t, err)
		var failure onceward.PermanentError
		if permanent, ok := errors.AsType[*onceward.PermanentError](e.Err); ok {
			failure = *permanent
		}
		lines = append(lines, fmt.Sprintf("%q %q %s attempt=%d expires=%t json=%t note=%q reason=%q code=%q error=%q fingerprint=%x result=%q\n",
			e.Name, e.Key, e.State, e.Attempt, e.ExpiresIn > 0, e.JSON, e.Note, e.Reason, failure.Code, failure.Message, e.Fingerprint, e.Result))
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}
