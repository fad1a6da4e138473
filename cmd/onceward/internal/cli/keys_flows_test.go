package cli

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/oncehttp"
)

func TestKeysCommandsSpareAnUnfinishedFlow(t *testing.T) {
	t.Parallel()
	s := newTill(t)
	s.order("ended", flow.StateDone, "")
	s.drain()
	s.fail("charge", errNoAnswer)
	s.order("o#1", flow.StateParked, "")
	steps := s.await("o#1", flow.StateParked, "").Steps
	reserve, charge := steps[0].Record.Key, steps[1].Record.Key

	s.run(exitOK, "keys list --state in-doubt", "o#1#", "flow-step:checkout", `step "charge"`)
	s.run(exitFailure, "keys resolve o#1 --did-not-happen", `"onceward flows" resolves its steps`)
	for _, key := range []string{"o#1", reserve, charge, reserve + " --dry-run"} {
		s.run(exitFailure, "keys forget "+key, "has not ended", "--force")
	}
	s.run(exitFailure, "keys forget --all --state done", "ended: forgotten", "2 of 6 keys failed")
	s.run(exitOK, "keys resolve "+charge+` --happened --result "FOUND"`)
	s.run(exitFailure, "keys resolve "+charge+" --correct --did-not-happen", "has not ended")
	s.run(exitOK, "keys resolve "+charge+` --correct --happened --result "OTHER" --force`)
	s.run(exitOK, "keys forget o#1 --force")
	s.run(exitOK, "flows retry checkout o#1")
	s.drain()
	s.did("reserve charge ship reserve charge ship")
	s.run(exitOK, "flows get checkout o#1 --data", "RESERVE OTHER SHIP")
}

// post sends an order to a handler that runs the flow, and returns the status.
func (s *till) post(body string) int {
	guarded, err := oncehttp.Middleware(s.guard, oncehttp.Scope(func(*http.Request) string { return "ann" }))
	s.check(err)
	req, w := httptest.NewRequest(http.MethodPost, "/orders", strings.NewReader(body)), httptest.NewRecorder()
	req.Header.Set("Idempotency-Key", "k")
	guarded(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := s.flow.Run(r.Context(), "o1", "private"); err != nil {
			w.WriteHeader(http.StatusAccepted)
		}
	})).ServeHTTP(w, req)
	return w.Code
}

func TestExportWaitsForFlowsAndKeepsTheirRequests(t *testing.T) {
	t.Parallel()
	from, dir := newTill(t), t.TempDir()
	from.fail("charge", errNoAnswer)
	from.post("10 euros")
	from.await("o1", flow.StateParked, "")
	from.run(exitFailure, "keys export", "unfinished runs", "checkout", "--force")
	from.run(exitFailure, "keys export --name flow-step:checkout", "unfinished runs")
	from.run(exitOK, "keys export --name flow:other")
	from.run(exitOK, "keys export --name http", `"state":"suspended"`)
	from.run(exitOK, "keys export --force", "exported: 4")

	from.run(exitOK, `flows resolve checkout o1 --happened --result "FOUND"`)
	from.drain()
	file := filepath.Join(dir, "keys.jsonl")
	from.runArgs(exitOK, []string{"keys", "export", file})
	to := openTill(t, filepath.Join(dir, "new.db"))
	to.runArgs(exitOK, []string{"keys", "import", file}, "5 imported")
	to.runArgs(exitOK, []string{"keys", "import", file}, "5 identical")
	to.start()
	if changed, same := to.post("99 euros"), to.post("10 euros"); changed != http.StatusUnprocessableEntity || same != http.StatusOK {
		t.Errorf("a changed request got %d, and the same one %d", changed, same)
	}
	to.did("")
}
