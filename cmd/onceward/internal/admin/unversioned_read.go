package admin

// The unversioned routes that read. They stay for the scripts that use them, and gain nothing: that goes in /api/v1.

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/deferral"
	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/internal/operator/host"
	"github.com/onceward/onceward/internal/operator/keys"
	"github.com/onceward/onceward/oncehttp"
)

// maxRows is the most that any list shows.
const maxRows = 100

// A ref names one version of a record, whatever bytes its key has.
type ref struct {
	Name    []byte `json:"name"`
	Key     []byte `json:"key"`
	Version uint64 `json:"version,string"`
}

// A keyRow has no stored header, body or error text, any of which can hold secrets.
type keyRow struct {
	Ref     ref       `json:"ref"`
	Key     string    `json:"key"`
	Name    string    `json:"name"`
	Caller  string    `json:"caller"`
	Request string    `json:"request"` // empty for a function
	State   string    `json:"state"`
	Status  int       `json:"status"`
	Reason  string    `json:"reason"`
	Age     float64   `json:"age"`
	Event   *eventRow `json:"event"` // if the row is a failed delivery
}

func newKeyRow(r keys.Record) keyRow {
	return keyRow{
		Ref: ref{[]byte(r.Name), []byte(r.Key), r.Version}, Key: keys.Printable(r.ClientKey), Name: keys.Printable(r.Name),
		Caller: keys.Printable(r.Caller), Request: keys.Printable(strings.TrimSpace(r.Method + " " + r.Path)),
		State: string(r.State), Status: r.View(false).Status, Reason: keys.Printable(r.Reason), Age: r.Age.Seconds(),
	}
}

type eventRow struct {
	ID      string  `json:"id"`
	Key     string  `json:"key"`
	Request string  `json:"request"`
	Reason  string  `json:"reason"`
	InDoubt bool    `json:"inDoubt"`
	Age     float64 `json:"age"`
}

func newEventRow(f deferral.Failure) eventRow {
	key, _ := oncehttp.SplitKey(f.Key)
	reason := f.Reason.Text
	if f.Reason.Code == deferral.Undelivered {
		reason += fmt.Sprintf("; attempts: %d", f.Attempts)
	}
	if f.Forgotten {
		reason += "; the store has lost its key, so retry or discard it"
	}
	return eventRow{
		ID: f.ID, Key: keys.Printable(key), Request: keys.Printable(f.Method + " " + f.Path), Reason: keys.Printable(reason),
		InDoubt: f.Reason.Code == deferral.InDoubt && !f.Forgotten, Age: time.Since(f.Accepted).Seconds(),
	}
}

type journalView struct {
	Pending int        `json:"pending"`
	Oldest  float64    `json:"oldest"`
	Bytes   int64      `json:"bytes"`
	Failed  int        `json:"failed"`
	Rows    []eventRow `json:"rows"`
}

type statusView struct {
	Step       float64      `json:"step"`
	Samples    int          `json:"samples"`
	History    []counts     `json:"history"`
	Totals     counts       `json:"totals"`
	InDoubt    *int         `json:"inDoubt"` // nil while it is unknown
	Doubts     []keyRow     `json:"doubts"`
	StoreError string       `json:"storeError"`
	Journal    *journalView `json:"journal"`
}

func (s *server) status(r *http.Request) (any, error) {
	calls := s.Meter.chart()
	v := statusView{Step: calls.Step.Seconds(), Samples: calls.Samples, History: calls.History, Totals: calls.Totals}
	doubts, found, err := s.doubts(r.Context())
	v.Doubts = doubts
	switch count, known := host.InDoubt(s.console); {
	case err == nil:
		v.InDoubt = &found
	case !errors.Is(err, context.DeadlineExceeded):
		v.StoreError = storeDown
	case known:
		v.InDoubt = new(max(count, found))
	case found == 0: // it is not just long, but silent
		v.StoreError = storeDown
	}
	if s.Queue != nil {
		stats, statsErr := s.Queue.Stats(r.Context())
		failures, listErr := s.Queue.Failures(r.Context(), "", maxRows)
		if statsErr != nil || listErr != nil {
			v.StoreError = storeDown
		}
		v.Journal = &journalView{stats.Pending, stats.OldestPending.Seconds(), stats.Bytes, max(stats.Failed, len(failures)), []eventRow{}}
		for _, f := range failures {
			v.Journal.Rows = append(v.Journal.Rows, newEventRow(f))
		}
	}
	return v, nil
}

// doubts returns the oldest of the keys in doubt that the store lists within a few seconds, and how many it listed.
func (s *server) doubts(ctx context.Context) (rows []keyRow, found int, err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	rows = []keyRow{}
	for record, err := range keys.List(ctx, s.Guard, keys.Filter{State: onceward.StateInDoubt}) {
		if err != nil {
			return rows, found, cmp.Or(ctx.Err(), err)
		}
		found++
		i, _ := slices.BinarySearchFunc(rows, record.Age.Seconds(), func(row keyRow, age float64) int { return cmp.Compare(age, row.Age) })
		if i < maxRows {
			rows = slices.Insert(rows[:min(len(rows), maxRows-1)], i, newKeyRow(record))
		}
	}
	return rows, found, nil
}

// search finds keys by how they start.
func (s *server) search(r *http.Request) (any, error) {
	prefix := r.URL.Query().Get("key")
	if prefix == "" || len(prefix) > onceward.MaxKey {
		return nil, errors.New("give a key, or its start, of up to 1,024 bytes")
	}
	ctx, cancel := context.WithTimeout(r.Context(), 30*time.Second)
	defer cancel()
	rows := []keyRow{}
	for record, err := range keys.List(ctx, s.Guard, keys.Filter{Prefix: prefix}) {
		if err != nil {
			return nil, err
		}
		rows = append(rows, newKeyRow(record))
		if len(rows) == maxRows {
			return rows, nil
		}
	}
	if s.Queue == nil {
		return rows, nil
	}
	deferred, err := s.searchQueue(ctx, prefix, maxRows-len(rows))
	return append(rows, deferred...), err
}

func (s *server) searchQueue(ctx context.Context, prefix string, limit int) (rows []keyRow, err error) {
	failures, err := s.Queue.Failures(ctx, prefix, limit)
	if err != nil {
		return nil, err
	}
	for _, f := range failures {
		event := newEventRow(f)
		rows = append(rows, keyRow{Key: event.Key, Name: keys.Printable(f.Name), Request: event.Request, State: "failed", Age: event.Age, Event: &event})
	}
	pending, err := s.Queue.Pending(ctx, prefix, limit-len(rows))
	for _, p := range pending {
		key, caller := oncehttp.SplitKey(p.Key)
		rows = append(rows, keyRow{Key: keys.Printable(key), Name: keys.Printable(p.Name), Caller: caller, State: "pending", Reason: keys.Printable(progress(p))})
	}
	return rows, err
}

// progress says how the attempts at a pending request have gone.
func progress(p deferral.Waiting) string {
	text := fmt.Sprintf("attempts: %d", p.Attempts)
	if p.Last != "" {
		text += "; " + p.Last
	}
	if !p.Next.IsZero() {
		text += "; next try at " + p.Next.UTC().Format(time.RFC3339)
	}
	return text
}

// storeDown stands in for the store's own words, which can name hosts and users.
const storeDown = "The store cannot be reached."

func answer(view func(*http.Request) (any, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch v, err := view(r); {
		case errors.Is(err, audit.ErrNotRecorded):
			http.Error(w, "Nothing was changed, because the audit trail could not be written.", http.StatusServiceUnavailable)
		case errors.Is(err, onceward.ErrUnavailable):
			http.Error(w, storeDown, http.StatusServiceUnavailable)
		case errors.Is(err, onceward.ErrChanged), errors.Is(err, deferral.ErrNotFailed):
			http.Error(w, "It has changed since it was shown, and was left alone.", http.StatusConflict)
		case err != nil:
			http.Error(w, err.Error(), http.StatusBadRequest)
		default:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(v) // fails only if the client has gone
		}
	})
}
