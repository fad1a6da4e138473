package oncetest

import (
	"fmt"
	"strings"
	"sync"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/internal/inside"
)

// A write is one that is on its way to the store.
type write struct {
	// name leaves out keys and ids, which can differ from one run of a test to the next.
	name string
	// claim is the record, if it is a claim that outlasts its process.
	claim *onceward.Record
	// handsOver says that the work which writes will now wait for a flow.
	handsOver bool
}

// A namer names the writes of records.
type namer struct {
	steps sync.Map // by recordID, the subject of each step that was claimed: its release does not say
}

type recordID struct{ name, key string }

func (n *namer) describe(rec onceward.Record) write {
	s := inside.Summarize(rec.Data)
	w := write{name: fmt.Sprintf("the %s of %s", s.Kind, n.subject(rec)), handsOver: s.HandedOver}
	if s.Claim {
		w.claim = &rec
	}
	isHeader, isStep := strings.HasPrefix(rec.Name, inside.FlowPrefix), strings.HasPrefix(rec.Name, inside.StepPrefix)
	switch {
	case s.HandedOver:
		w.name = "the handover of " + n.subject(rec)
	case rec.TTL > 0 && (isHeader || isStep && s.Note != ""): // a flow's records get theirs after its end
		w.name = "the TTL of " + n.subject(rec)
	case isHeader:
		w.name = "the record that " + s.Note
	}
	return w
}

// subject says whose record this is.
func (n *namer) subject(rec onceward.Record) string {
	flow, isStep := strings.CutPrefix(rec.Name, inside.StepPrefix)
	if flow, isHeader := strings.CutPrefix(rec.Name, inside.FlowPrefix); isHeader {
		return "flow " + flow
	}
	if !isStep {
		return rec.Name
	}
	id := recordID{rec.Name, rec.Key}
	switch s := inside.Summarize(rec.Data); {
	case len(s.Fingerprint) > 0:
		n.steps.Store(id, strings.ReplaceAll(s.Note, `"`, ""))
	case s.Note != "":
		n.steps.Store(id, "the stop marker of flow "+flow)
	}
	subject, _ := n.steps.LoadOrStore(id, "a step of flow "+flow)
	return subject.(string)
}

func describeStatement(s database.Statement) write {
	if flow, ok := strings.CutPrefix(s.Box, inside.FlowPrefix); ok {
		return write{name: fmt.Sprintf("the %s of flow %s", s.Action, flow)}
	}
	return write{name: fmt.Sprintf("the %s of an event in %s", s.Action, s.Box)}
}

// A history has the names of some writes, in their order.
type history struct {
	names []string
	count map[string]int
}

// add returns the name, with a number if it has come before.
func (h *history) add(name string) string {
	if h.count == nil {
		h.count = map[string]int{}
	}
	h.count[name]++
	if n := h.count[name]; n > 1 {
		name = fmt.Sprintf("%s #%d", name, n)
	}
	h.names = append(h.names, name)
	return name
}

func before(write string) string { return "before " + write }
func after(write string) string  { return "after " + write }

func (h *history) points() (points []string) {
	for _, name := range h.names {
		points = append(points, before(name), after(name))
	}
	return points
}
