package cli

import (
	"strconv"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/internal/operator/keys"
)

// A flowView is what is shown of one run of a flow. Its JSON is kept for ever.
type flowView struct {
	Flow       string     `json:"flow"`
	FlowBase64 string     `json:"flow_base64,omitempty"`
	Key        string     `json:"key"`
	KeyBase64  string     `json:"key_base64,omitempty"`
	State      flow.State `json:"state"`
	Reason     string     `json:"reason,omitempty"`
	Unreadable bool       `json:"unreadable,omitempty"`
	// Error is the one with which the run was aborted.
	Error     string `json:"error,omitempty"`
	ErrorCode string `json:"error_code,omitempty"`

	Started    time.Time `json:"started,omitzero"`
	AgeSeconds float64   `json:"age_seconds,omitempty"`
	Attempts   int       `json:"attempts,omitempty"`
	Running    bool      `json:"running,omitempty"`
	Due        time.Time `json:"due,omitzero"`

	ExpiresInSeconds float64 `json:"expires_in_seconds,omitempty"`

	Steps []stepView `json:"steps"`
	Stuck *stuckView `json:"stuck,omitempty"`

	Input  string `json:"input,omitempty"`
	Result string `json:"result,omitempty"`
}

// A stepView has a step's record and its undo's, where they exist.
type stepView struct {
	Name   string     `json:"name"`
	Record *keys.View `json:"record,omitempty"`
	Undo   *keys.View `json:"undo,omitempty"`
}

// A stuckView names the record that holds a run up.
type stuckView struct {
	Step    string `json:"step"`
	Undo    bool   `json:"undo,omitempty"`
	Version string `json:"version"`

	record onceward.Entry
}

func viewFlow(name string, e flow.Entry, withData bool) flowView {
	v := flowView{
		Flow: name, FlowBase64: keys.Exact(name), Key: e.Key, KeyBase64: keys.Exact(e.Key),
		State: e.State, Reason: e.Reason, Unreadable: isUnreadable(e), Attempts: e.Attempts, Running: e.Running, Due: e.Due.UTC(),
		ExpiresInSeconds: ageSeconds(e.ExpiresIn), Steps: []stepView{}, Stuck: viewStuck(e),
	}
	if !e.Started.IsZero() {
		v.Started, v.AgeSeconds = e.Started.UTC(), ageSeconds(time.Since(e.Started))
	}
	if e.Err != nil {
		failure := keys.Record{Entry: onceward.Entry{Err: e.Err}}.View(false)
		v.Error, v.ErrorCode = failure.Error, failure.ErrorCode
	}
	for _, step := range e.Steps {
		v.Steps = append(v.Steps, stepView{step.Name, viewStepRecord(step.Record, withData), viewStepRecord(step.Undo, false)})
	}
	if withData {
		v.Input, v.Result = string(e.Input), string(e.Result)
	}
	return v
}

func viewStepRecord(e onceward.Entry, withResult bool) *keys.View {
	if e.State == onceward.StateAbsent {
		return nil
	}
	return new(keys.Record{Entry: e, ClientKey: e.Key}.View(withResult))
}

// viewStuck returns nil if no record holds the run up.
func viewStuck(e flow.Entry) *stuckView {
	if e.Stuck == nil {
		return nil
	}
	v := &stuckView{Version: keys.FormatVersion(e.Stuck.Version), record: *e.Stuck}
	for _, step := range e.Steps {
		if step.Record.Key == e.Stuck.Key || step.Undo.Key == e.Stuck.Key {
			v.Step, v.Undo = step.Name, step.Undo.Key == e.Stuck.Key
		}
	}
	return v
}

// String is safe to print.
func (v *stuckView) String() string {
	if v.Undo {
		return "the undo of step " + strconv.Quote(v.Step)
	}
	return "step " + strconv.Quote(v.Step)
}

func (v flowView) aborted() bool { return v.Error != "" || v.ErrorCode != "" }

// at names the step or undo that holds the run up, or else the last that has a record.
func (v flowView) at() string {
	const undo = "undo of "
	switch {
	case v.Stuck != nil && v.Stuck.Undo:
		return undo + v.Stuck.Step
	case v.Stuck != nil:
		return v.Stuck.Step
	}
	last := ""
	for _, step := range v.Steps {
		if step.Undo != nil { // undos run in reverse, so the first is the latest
			return undo + step.Name
		}
		last = step.Name
	}
	return last
}

// next says when the run is tried.
func (v flowView) next() string {
	switch wait := time.Until(v.Due); {
	case v.Running:
		return "running"
	case v.Due.IsZero():
		return ""
	case wait < time.Second:
		return "due"
	default:
		return "in " + span(wait.Seconds())
	}
}

// A flowsTable prints a row for each run.
type flowsTable struct{ *eventTable }

func (t flowsTable) print(v flowView) error {
	return t.row("FLOW\tKEY\tSTATE\tAT\tNEXT\tAGE\tATTEMPTS\tREASON",
		[]string{v.Flow, v.Key, string(v.State), v.at(), v.next(), span(v.AgeSeconds), strconv.Itoa(v.Attempts), v.Reason})
}
