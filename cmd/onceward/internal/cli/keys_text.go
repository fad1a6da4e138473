package cli

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/internal/operator/keys"
	"github.com/onceward/onceward/internal/rpcreply"
)

// tableBlock is how many rows are aligned together, and so held in memory.
const tableBlock = 1000

// A keysTable prints a row for each record.
type keysTable struct {
	w    *tabwriter.Writer
	rows int
}

func newKeysTable(w io.Writer) *keysTable {
	return &keysTable{w: tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
}

func (t *keysTable) print(v keys.View) error {
	if t.rows == 0 {
		if _, err := fmt.Fprintln(t.w, "KEY\tNAME\tCALLER\tSTATE\tAGE\tCALL\tDETAIL"); err != nil {
			return err
		}
	}
	cells := []string{v.Key, v.Name, v.Caller, v.State, span(v.AgeSeconds), call(v), cmp.Or(v.Reason, v.Error, status(v))}
	for i, cell := range cells {
		cells[i] = cmp.Or(keys.Printable(cell), "-")
	}
	if _, err := fmt.Fprintln(t.w, strings.Join(cells, "\t")); err != nil {
		return err
	}
	t.rows++
	if t.rows%tableBlock == 0 {
		return t.w.Flush()
	}
	return nil
}

func (t *keysTable) close() error { return t.w.Flush() }

// keyDetails prints a paragraph for each record.
type keyDetails struct {
	w     io.Writer
	begun bool
}

func (d *keyDetails) print(detail keyDetail) error {
	v := detail.View
	var text []byte
	if d.begun {
		text = append(text, '\n')
	}
	d.begun = true
	field := func(label, value string) {
		if value != "" {
			text = fmt.Appendf(text, "%-9s%s\n", label+":", keys.Printable(value))
		}
	}
	field("Key", v.Key)
	field("Name", v.Name)
	field("Caller", v.Caller)
	field("State", v.State)
	if v.Resolved {
		field("Verdict", "a person or a program wrote this outcome, and not the work; resolve --correct replaces it")
	}
	field("Call", call(v))
	field("Started", timeOfDay(v.Started))
	field("Age", span(v.AgeSeconds))
	field("Reason", v.Reason)
	field("Status", status(v))
	field("Error", v.Error)
	field("Code", v.ErrorCode)
	field("Attempt", strconv.Itoa(v.Attempt))
	if v.ExpiresInSeconds != nil {
		field("Expires", "in "+span(*v.ExpiresInSeconds)+", at "+timeOfDay(v.Expires))
	} else {
		field("Expires", "never")
	}
	field("Version", v.Version)
	field("Retry", detail.Retry.Text)
	field("History", detail.HistoryError)
	for _, e := range detail.History {
		field("History", historyLine(e))
	}
	contentFields(v, field)
	_, err := d.w.Write(text)
	return err
}

// contentFields gives field what --show-body adds. A protobuf message is in base64.
func contentFields(v keys.View, field func(label, value string)) {
	each := func(label string, fields map[string][]string) {
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			for _, value := range fields[name] {
				field(label, name+": "+value)
			}
		}
	}
	each("Header", v.Headers)
	each("Trailer", v.Trailers)
	field("Message", v.RPCMessage)
	for _, detail := range v.RPCDetails {
		field("Detail", strings.TrimSpace(detail.Type+" "+base64.StdEncoding.EncodeToString(detail.Value)))
	}
	field("Type", v.BodyType)
	switch {
	case v.Body == nil:
	case v.RPCMethod != "" && v.BodyType != rpcreply.JSON:
		field("Base64", base64.StdEncoding.EncodeToString([]byte(*v.Body)))
	default:
		for line := range strings.Lines(*v.Body) {
			field("Body", strings.TrimSuffix(line, "\n"))
		}
	}
}

func (*keyDetails) close() error { return nil }

func historyLine(e audit.View) string {
	if e.Unreadable != "" {
		return timeOfDay(e.Time) + " " + e.Unreadable
	}
	line := strings.TrimSpace(fmt.Sprintf("%s %s %s", timeOfDay(e.Time), e.Action, e.Verdict))
	if e.ByHand {
		line += ", written by hand"
	}
	line += fmt.Sprintf(", by %s (%s): %s", e.Actor, e.Via, e.Outcome)
	if e.Reason != "" {
		line += "; " + e.Reason
	}
	return line
}

func timeOfDay(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// outcomeLines prints a line for each key that a change was meant for.
type outcomeLines struct{ w io.Writer }

func (l outcomeLines) print(o outcome) error {
	text := keys.Printable(o.Key) + ": "
	switch {
	case o.Error != "":
		text += "failed: " + keys.Printable(o.Error)
	case o.DryRun:
		text += "would be " + o.Outcome
	default:
		text += o.Outcome
	}
	if len(o.Records) == 1 {
		text += " (" + summary(o.Records[0]) + ")"
	} else {
		for _, v := range o.Records {
			text += fmt.Sprintf("\n  --name %s --caller %s  (%s, version %s)",
				keys.Printable(v.Name), keys.Printable(cmp.Or(v.Caller, keys.NoCaller)), summary(v), v.Version)
		}
	}
	_, err := fmt.Fprintln(l.w, text)
	return err
}

func (outcomeLines) close() error { return nil }

func summary(v keys.View) string {
	return fmt.Sprintf("%s, found %s, %s old", keys.Printable(cmp.Or(call(v), v.Name)), v.State, span(v.AgeSeconds))
}

func call(v keys.View) string {
	return cmp.Or(v.Note, v.RPCMethod, strings.TrimSpace(v.Method+" "+v.Path))
}

func status(v keys.View) string {
	if v.Status == 0 {
		return v.RPCCode
	}
	return strconv.Itoa(v.Status)
}

func span(seconds float64) string {
	return time.Duration(seconds * float64(time.Second)).Round(time.Second).String()
}
