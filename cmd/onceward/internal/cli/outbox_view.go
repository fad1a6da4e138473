package cli

import (
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/onceward/onceward/internal/operator/keys"
	"github.com/onceward/onceward/outbox"
)

// An outboxView is what is shown of an outbox's event. Its JSON is kept for ever.
type outboxView struct {
	Outbox         string       `json:"outbox"`
	OutboxBase64   string       `json:"outbox_base64,omitempty"`
	ID             string       `json:"id"`
	IDBase64       string       `json:"id_base64,omitempty"`
	OrderKey       string       `json:"order_key,omitempty"`
	OrderKeyBase64 string       `json:"order_key_base64,omitempty"`
	State          outbox.State `json:"state"`
	Running        bool         `json:"running,omitempty"`
	Due            time.Time    `json:"due,omitzero"`
	Posted         time.Time    `json:"posted"`
	AgeSeconds     float64      `json:"age_seconds"`
	Attempts       int          `json:"attempts"`
	Reason         string       `json:"reason,omitempty"`
	// Unreadable says why there is no size and no data.
	Unreadable string  `json:"unreadable,omitempty"`
	Size       *int    `json:"size,omitempty"`
	Data       *string `json:"data,omitempty"`
	DataBase64 string  `json:"data_base64,omitempty"`

	withData bool
}

func viewOutboxEvent(name string, e outbox.Entry, withData bool) outboxView {
	v := outboxView{
		Outbox: name, OutboxBase64: keys.Exact(name), ID: e.ID, IDBase64: keys.Exact(e.ID),
		OrderKey: e.OrderKey, OrderKeyBase64: keys.Exact(e.OrderKey), State: e.State, Running: e.Running, Due: e.Due.UTC(),
		Posted: e.Posted.UTC(), AgeSeconds: ageSeconds(time.Since(e.Posted)), Attempts: e.Attempts, Reason: e.Reason, withData: withData,
	}
	if e.Err != nil {
		v.Unreadable = e.Err.Error()
		return v
	}
	v.Size = new(len(e.Data))
	if withData {
		v.Data = new(string(e.Data))
		v.DataBase64 = keys.Exact(*v.Data)
	}
	return v
}

// next says when the event is tried.
func (v outboxView) next() string {
	switch wait := time.Until(v.Due); {
	case v.State == outbox.StateFailed:
		return ""
	case v.Running:
		return "running"
	case v.Due.IsZero():
		return "queued"
	case wait < time.Second:
		return "due"
	default:
		return "in " + span(wait.Seconds())
	}
}

// An outboxTable prints a row for each event.
type outboxTable struct{ *eventTable }

func (t outboxTable) print(v outboxView) error {
	var size, data string
	if v.Size != nil {
		size = humanize.IBytes(uint64(*v.Size))
	}
	if v.Data != nil {
		data = *v.Data
	}
	header := "OUTBOX\tID\tORDER KEY\tSTATE\tNEXT\tAGE\tATTEMPTS\tSIZE\tREASON"
	cells := []string{v.Outbox, v.ID, v.OrderKey, string(v.State), v.next(), span(v.AgeSeconds), strconv.Itoa(v.Attempts), size, v.Reason}
	if v.withData {
		header, cells = header+"\tDATA", append(cells, data)
	}
	return t.row(header, cells)
}

// A settledOutboxView is a failed event as it was, and what became of it.
type settledOutboxView struct {
	outboxView
	Outcome string `json:"outcome"`
	DryRun  bool   `json:"dry_run,omitempty"`
}

// settledOutboxLines prints a line for each event that was retried or discarded.
type settledOutboxLines struct {
	w io.Writer
	// inOrder says what that means for an order key, which is its one argument.
	inOrder string
}

func (l settledOutboxLines) print(v settledOutboxView) error {
	if v.DryRun {
		v.Outcome = "would be " + v.Outcome
	}
	if v.OrderKey != "" {
		v.Outcome += fmt.Sprintf(l.inOrder, keys.Printable(v.OrderKey))
	}
	_, err := fmt.Fprintf(l.w, "%s: %s (%s old, failed with: %s)\n", keys.Printable(v.ID), v.Outcome, span(v.AgeSeconds), keys.Printable(v.Reason))
	return err
}

func (settledOutboxLines) close() error { return nil }
