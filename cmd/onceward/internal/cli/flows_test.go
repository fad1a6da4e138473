package cli

import (
	"bytes"
	"database/sql"
	"encoding/base64"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
)

func TestFlowsShowAStepInDoubtAndResolveIt(t *testing.T) {
	t.Parallel()
	s := newTill(t)
	s.fail("charge", errNoAnswer)
	s.order("o1", flow.StateParked, "no answer")
	s.run(exitOK, "flows list --state pending", "No runs match")
	s.run(exitOK, "flows list chekout", "those with unfinished runs: checkout")
	s.run(exitOK, "flows list --state parked", "checkout  o1   parked  charge")
	if text := s.run(exitOK, "flows get checkout o1", "reserve  done      -", "charge   in-doubt  -"); strings.Contains(text, "private") || strings.Contains(text, "RESERVE") {
		t.Errorf("data is shown without --data:\n%s", text)
	}
	if v := s.json("flows get checkout o1 --data")[0]; v.Input != `"private"` || *v.Steps[0].Record.Body != `"RESERVE"` || v.Stuck.Step != "charge" {
		t.Errorf("got %+v", v)
	}

	s.run(exitUsage, "flows resolve checkout o1 --happened", "needs its --result")
	s.run(exitFailure, "flows resolve checkout o1 --did-not-happen --correct", "no verdict to correct")
	s.run(exitOK, "flows resolve checkout o1 --did-not-happen --dry-run", "would be resolved")
	s.run(exitOK, strings.Replace(s.advised("o1", "--happened"), "JSON", `"FOUND"`, 1), `o1: resolved: step "charge" happened`)
	s.drain()
	s.did("reserve charge ship")
	s.run(exitOK, "flows get checkout o1 --data", "done", "charge   resolved", "private RESERVE FOUND SHIP")
	s.run(exitFailure, "flows resolve checkout o1 --did-not-happen", "has ended, and is done")
	s.run(exitFailure, "flows get checkout o2", "no run with the key o2")
}

func TestFlowsResolveSparesALaterStep(t *testing.T) {
	t.Parallel()
	s := newTill(t)
	s.fail("charge", errNoAnswer)
	s.fail("ship", errNoAnswer)
	s.order("o1", flow.StateParked, "charge")
	command := s.advised("o1", "--did-not-happen")
	s.run(exitOK, command)
	s.await("o1", flow.StateParked, "ship")
	s.run(exitFailure, command, "nothing was changed", `step "ship" now holds`)
	s.await("o1", flow.StateParked, "ship")
	s.did("reserve charge charge ship")
}

func TestFlowsResolveCorrectsAResultThatDoesNotDecode(t *testing.T) {
	t.Parallel()
	s := newTill(t)
	s.fail("charge", errNoAnswer)
	s.order("o1", flow.StateParked, "charge")
	s.run(exitOK, "flows resolve checkout o1 --happened --result 7")
	s.await("o1", flow.StateParked, "cannot be replayed")
	s.run(exitFailure, "flows resolve checkout o1 --did-not-happen", "--correct replaces")
	s.run(exitOK, strings.Replace(s.advised("o1", "--correct"), "JSON", `"7"`, 1))
	s.drain()
	s.did("reserve charge ship")
}

func TestFlowsAbortAndSettleEachUndo(t *testing.T) {
	t.Parallel()
	s := newTill(t)
	s.fail("ship", errNoAnswer)
	s.fail("-CHARGE", errRefused)
	s.fail("-RESERVE", errNoAnswer)
	s.order("o1", flow.StateParked, "ship")
	s.check(s.flow.Close())
	s.run(exitOK, "flows abort checkout o1", "o1: aborted", `step "ship" is still in doubt`)
	s.run(exitOK, "flows resolve checkout o1 --did-not-happen")
	s.did("reserve charge ship")

	s.start()
	s.await("o1", flow.StateParked, "failed for good")
	s.run(exitOK, "flows list", "undo of charge")
	s.run(exitOK, "flows get checkout o1", "Code:     aborted", "charge   done   error")
	s.run(exitOK, s.advised("o1", "retry"), "o1: requeued")
	s.await("o1", flow.StateParked, "no answer")
	s.run(exitUsage, "flows resolve checkout o1 --happened --result 7", "an undo has no --result")
	s.run(exitOK, s.advised("o1", "--happened"), `the undo of step "reserve" happened`)
	s.await("o1", flow.StateUndone, "")
	s.did("reserve charge ship -CHARGE -RESERVE")
}

func TestFlowsDiscardChangesAllOrNone(t *testing.T) {
	t.Parallel()
	s := newTill(t)
	s.fail("charge", errNoAnswer)
	s.order("parked", flow.StateParked, "")
	s.check(s.flow.Close())
	paused, err := flow.Open[string, string](t.Context(), s.guard, "checkout", nil, flow.Paused())
	s.check(err)
	defer paused.Close()
	s.check(paused.Start(t.Context(), "pending", ""))

	s.run(exitFailure, "flows discard checkout parked pending", "nothing was changed", "pending is not parked")
	s.run(exitFailure, "flows abort checkout parked absent", "nothing was changed")
	s.run(exitFailure, "flows resolve checkout pending --did-not-happen", "no step or undo of it needs a verdict")
	s.run(exitOK, "flows discard checkout parked --dry-run", "would be discarded")
	if v := s.json("flows discard checkout --all"); len(v) != 1 || v[0].Outcome != "discarded" || v[0].Key != "parked" || v[0].aborted() {
		t.Errorf("got %+v", v)
	}
	s.start()
	s.drain()
	s.await("parked", flow.StateDiscarded, "")
	s.did("reserve charge reserve charge ship")
}

func TestFlowsUsageAndTheEnvironment(t *testing.T) {
	s := newTill(t)
	for _, name := range []string{"ALL", "HAPPENED", "DID_NOT_HAPPEN"} {
		t.Setenv(envPrefix+name, "true")
	}
	for _, command := range []string{
		"list a b", "list --state done", "get checkout", "retry", "abort checkout", "discard checkout o1 --all", "resolve checkout o1",
		"resolve checkout o1 --happened --result {", "resolve checkout o1 --did-not-happen --result 1", "resolve checkout o1 --did-not-happen --version=",
	} {
		s.run(exitUsage, "flows "+command)
	}
}

func TestFlowsTextStaysText(t *testing.T) {
	t.Parallel()
	s := newTill(t)
	const key = "-\x1b[2J\xff it's $HOME"
	s.fail("charge", onceward.InDoubt(errors.New("\x1b[0m\u009b\nforged")))
	s.order(key, flow.StateParked, "")
	if table := s.run(exitOK, "flows list", `"-\x1b[2J\xff it's $HOME"`); strings.Count(table, "\n") != 2 {
		t.Errorf("one run took more than a row:\n%s", table)
	}
	if v := s.json("flows list")[0]; v.KeyBase64 != base64.StdEncoding.EncodeToString([]byte(key)) {
		t.Errorf("got %+v", v)
	}
	s.run(exitFailure, "flows get \x1b \x1b")
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("no shell to read the advised command")
	}
	words, err := exec.CommandContext(t.Context(), "sh", "-c", `printf '%s\n' `+s.advised(key, "--did-not-happen")).Output()
	s.check(err)
	s.runArgs(exitOK, strings.Split(strings.TrimSpace(string(words)), "\n"), "resolved")
	s.await(key, flow.StateDone, "")
}

func TestEncryptedFlowsNeedTheKey(t *testing.T) {
	key := bytes.Repeat([]byte{7}, 32)
	s := newTill(t, onceward.Encrypt(key))
	s.fail("charge", errDown)
	s.order("pending", flow.StatePending, "down")
	s.run(exitOK, "flows list", "1 of the runs cannot be read", keysVariable)
	s.run(exitFailure, "flows discard checkout --all", "nothing was changed", keysVariable)
	s.fail("charge", errNoAnswer)
	s.order("parked", flow.StateParked, "")
	s.run(exitOK, "flows list", "2 of the runs cannot be read", keysVariable)
	for _, command := range []string{"get checkout parked", "abort checkout parked", "resolve checkout parked --did-not-happen"} {
		s.run(exitFailure, "flows "+command, keysVariable)
	}
	s.run(exitFailure, "keys forget parked", "has not ended")

	t.Setenv(keysVariable, base64.StdEncoding.EncodeToString(key))
	s.run(exitOK, "flows get checkout parked --data", "private")
	s.run(exitOK, "flows retry checkout pending")
	s.run(exitOK, `flows resolve checkout parked --happened --result "FOUND"`)
	s.drain()
}

func TestFlowsCommandsCreateNoTables(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "keys.db")
	s := openTill(t, path)
	call, err := s.guard.Begin(t.Context(), "flow:checkout", "o1") // as after an import
	s.check(err)
	s.check(call.Complete(nil))
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(60000)")
	s.check(err)
	defer db.Close()
	tables := func() (names string) {
		s.check(db.QueryRowContext(t.Context(), "SELECT group_concat(name ORDER BY name) FROM sqlite_schema").Scan(&names))
		return names
	}
	before := tables()
	for _, command := range []string{"flows list", "flows list checkout", "flows retry checkout --all", "keys export"} {
		s.run(exitOK, command)
	}
	for _, command := range []string{"get checkout o1", "abort checkout o1", "resolve checkout o1 --did-not-happen"} {
		s.run(exitFailure, "flows "+command, "no service has opened a flow")
	}
	s.run(exitOK, "keys forget o1")
	if after := tables(); after != before {
		t.Errorf("the tables were %s, and are %s", before, after)
	}
}
