package cli

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/onceward/onceward/internal/operator/keys"
	"github.com/onceward/onceward/journal"
)

// An eventView is what is shown of an event. Its JSON is kept for ever, as is
// that of the other views.
type eventView struct {
	ID         string        `json:"id"`
	IDBase64   string        `json:"id_base64,omitempty"`
	State      journal.State `json:"state"`
	Posted     time.Time     `json:"posted"`
	AgeSeconds float64       `json:"age_seconds"`
	Attempts   int           `json:"attempts"`
	Size       int           `json:"size"`
	Reason     string        `json:"reason,omitempty"`
	Data       *string       `json:"data,omitempty"`
	DataBase64 string        `json:"data_base64,omitempty"`
}

func viewEvent(e journal.Entry, withData bool) eventView {
	v := eventView{
		ID: e.ID, IDBase64: keys.Exact(e.ID), State: e.State, Posted: e.Posted.UTC(), AgeSeconds: ageSeconds(time.Since(e.Posted)),
		Attempts: e.Attempts, Size: len(e.Data), Reason: e.Reason,
	}
	if withData {
		v.Data = new(string(e.Data))
		v.DataBase64 = keys.Exact(*v.Data)
	}
	return v
}

// ageSeconds is never negative, though the writer's clock may be ahead.
func ageSeconds(age time.Duration) float64 { return float64(max(age, 0).Milliseconds()) / 1000 }

// tableBytes ends a block of rows early, since payloads can be large.
const tableBytes = 1 << 20

// An eventTable prints a row for each event.
type eventTable struct {
	w          *tabwriter.Writer
	rows, held int
}

func newEventTable(w io.Writer) *eventTable {
	return &eventTable{w: tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
}

func (t *eventTable) print(v eventView) error {
	header := "ID\tSTATE\tAGE\tATTEMPTS\tSIZE\tREASON"
	cells := []string{v.ID, string(v.State), span(v.AgeSeconds), strconv.Itoa(v.Attempts), humanize.IBytes(uint64(v.Size)), v.Reason}
	if v.Data != nil {
		header, cells = header+"\tDATA", append(cells, *v.Data)
	}
	return t.row(header, cells)
}

// row prints the header too, before the first row.
func (t *eventTable) row(header string, cells []string) error {
	for i, cell := range cells {
		cells[i] = cmp.Or(keys.Printable(cell), "-")
	}
	text := strings.Join(cells, "\t")
	if t.rows == 0 {
		text = header + "\n" + text
	}
	if _, err := fmt.Fprintln(t.w, text); err != nil {
		return err
	}
	t.rows, t.held = t.rows+1, t.held+len(text)
	if t.rows%tableBlock == 0 || t.held > tableBytes {
		t.held = 0
		return t.w.Flush()
	}
	return nil
}

func (t *eventTable) close() error { return t.w.Flush() }

// A settledView is a failed event as it was, and what became of it.
type settledView struct {
	eventView
	Outcome string `json:"outcome"`
	DryRun  bool   `json:"dry_run,omitempty"`
}

// settledLines prints a line for each event that was retried or discarded.
type settledLines struct{ w io.Writer }

func (l settledLines) print(v settledView) error {
	if v.DryRun {
		v.Outcome = "would be " + v.Outcome
	}
	_, err := fmt.Fprintf(l.w, "%s: %s (%s old, failed with: %s)\n", keys.Printable(v.ID), v.Outcome, span(v.AgeSeconds), keys.Printable(v.Reason))
	return err
}

func (settledLines) close() error { return nil }

// A healthView is what verify found.
type healthView struct {
	Files                int       `json:"files"`
	DiskBytes            int64     `json:"disk_bytes"`
	Bytes                int64     `json:"bytes"`
	Pending              int       `json:"pending"`
	Failed               int       `json:"failed"`
	OldestPendingSeconds float64   `json:"oldest_pending_seconds"`
	Damage               []stretch `json:"damage"`
}

func viewHealth(stats journal.Stats, s *scan) healthView {
	v := healthView{
		Files: s.files, DiskBytes: stats.DiskBytes, Bytes: stats.Bytes, Pending: stats.Pending, Failed: stats.Failed,
		OldestPendingSeconds: ageSeconds(stats.OldestPending), Damage: []stretch{},
	}
	for _, d := range s.damage {
		v.Damage = append(v.Damage, stretchOf(d))
	}
	return v
}

func (v healthView) String() string {
	text := fmt.Appendf(nil, "Files:   %d (%s)\nPending: %d", v.Files, humanize.IBytes(uint64(v.DiskBytes)), v.Pending)
	if v.Pending > 0 {
		text = fmt.Appendf(text, " (the oldest is %s old)", span(v.OldestPendingSeconds))
	}
	text = fmt.Appendf(text, "\nFailed:  %d\n", v.Failed)
	for _, s := range v.Damage {
		text = fmt.Appendf(text, "Damage:  %s\n", s)
	}
	if len(v.Damage) == 0 {
		text = append(text, "Damage:  none\n"...)
	}
	return string(text)
}

// A stretch is a damaged part of a file.
type stretch struct {
	File   string `json:"file"`
	Offset int64  `json:"offset"`
	Length int64  `json:"length"`
}

func stretchOf(d journal.Damage) stretch { return stretch{d.File, d.Offset, d.Length} }

func (s stretch) String() string {
	return fmt.Sprintf("%d bytes at offset %d of %s", s.Length, s.Offset, s.File)
}
