package console

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/operator/keys"
	"github.com/onceward/onceward/internal/operator/queue"
)

var errNoFlow = notFound("There is no such flow. The status lists their ids.")

// An openFlow was opened without its types, and runs nothing.
type openFlow struct {
	*flow.Flow[json.RawMessage, json.RawMessage]
	name string
}

// withFlow opens the flow of an id for as long as fn runs. A flow that has no runs is there, and empty.
func (c *Console) withFlow(ctx context.Context, id string, fn func(openFlow) error) error {
	name, ok := parseRef(id)
	if !ok {
		return errNoFlow
	}
	ctx, cancel := context.WithTimeout(ctx, storeWait)
	defer cancel()
	if err := c.needTables(ctx, errNoFlow); err != nil {
		return err
	}
	f, err := flow.Open[json.RawMessage, json.RawMessage](ctx, c.guard, name, nil, flow.Paused())
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }() // it always returns nil
	return fn(openFlow{f, name})
}

// get describes a run whose records are damaged, or encrypted with another key, as parked. It must not hide the others.
func (f openFlow) get(ctx context.Context, key string) (flow.Entry, error) {
	e, err := f.Get(ctx, key)
	if errors.Is(err, onceward.ErrDamaged) {
		return flow.Entry{Key: key, State: flow.StateParked, Reason: err.Error()}, nil
	}
	return e, err
}

func isUnfinished(e flow.Entry) bool {
	return e.State == flow.StatePending || e.State == flow.StateParked
}

// runVersion covers what an operator decides by. It leaves out attempts, which go on while a person thinks.
func runVersion(e flow.Entry) string {
	var stuck uint64
	if e.Stuck != nil {
		stuck = e.Stuck.Version
	}
	sum := sha256.Sum256(fmt.Appendln(nil, e.State, e.Started.UnixMilli(), e.Err != nil, stuck))
	return fmt.Sprintf("%x", sum[:8])
}

type runView struct {
	Ref        string     `json:"ref"`
	Version    string     `json:"version"`
	Flow       string     `json:"flow"`
	Key        string     `json:"key"`
	State      flow.State `json:"state"`
	Reason     string     `json:"reason,omitempty"`
	Error      string     `json:"error,omitempty"`
	ErrorCode  string     `json:"error_code,omitempty"`
	Started    time.Time  `json:"started,omitzero"`
	AgeSeconds *float64   `json:"age_seconds,omitempty"`
	Attempts   int        `json:"attempts"`
	Running    bool       `json:"running"`
	NextTry    time.Time  `json:"next_try,omitzero"`
	Expires    time.Time  `json:"expires,omitzero"`
	Steps      []stepView `json:"steps"`
	Stuck      *stuckView `json:"stuck,omitempty"`
}

type stepView struct {
	Name   string   `json:"name"`
	Record *keyView `json:"record,omitempty"`
	Undo   *keyView `json:"undo,omitempty"`
}

type stuckView struct {
	Step     string `json:"step"`
	Undo     bool   `json:"undo"`
	Resolved bool   `json:"resolved"`
}

func stuckAt(e flow.Entry) *stuckView {
	if e.Stuck == nil {
		return nil
	}
	stuck := keys.Stuck(*e.Stuck)
	return &stuckView{stuck.Step(), stuck.IsUndo(), stuck.Resolved}
}

func (f openFlow) view(e flow.Entry) runView {
	v := runView{
		Ref: refOf(e.Key), Version: runVersion(e), Flow: refOf(f.name), Key: e.Key, State: e.State, Reason: e.Reason,
		Started: e.Started.UTC(), Attempts: e.Attempts, Running: e.Running, NextTry: e.Due.UTC(), Steps: []stepView{}, Stuck: stuckAt(e),
	}
	if !e.Started.IsZero() {
		v.AgeSeconds = new(seconds(time.Since(e.Started)))
	}
	if e.ExpiresIn > 0 {
		v.Expires = time.Now().Add(e.ExpiresIn).UTC()
	}
	if permanent, ok := errors.AsType[*onceward.PermanentError](e.Err); ok {
		v.Error, v.ErrorCode = permanent.Message, permanent.Code
	} else if e.Err != nil {
		v.Error = e.Err.Error()
	}
	for _, step := range e.Steps {
		v.Steps = append(v.Steps, stepView{step.Name, viewStep(step.Record), viewStep(step.Undo)})
	}
	return v
}

func viewStep(e onceward.Entry) *keyView {
	if e.State == onceward.StateAbsent {
		return nil
	}
	v, now := viewKey(keys.Record{Entry: e, ClientKey: e.Key}), time.Now().UTC().Truncate(time.Millisecond)
	v.Started = now.Add(-e.Age)
	if e.ExpiresIn > 0 {
		v.Expires = now.Add(e.ExpiresIn)
	}
	return &v
}

type runFilter struct {
	text      string
	state     flow.State
	olderThan time.Duration
}

func (f runFilter) matches(e flow.Entry) bool {
	return e.State != flow.StateAbsent && (f.state == "" || f.state == e.State) &&
		(f.olderThan == 0 || !e.Started.IsZero() && time.Since(e.Started) >= f.olderThan)
}

func (c *Console) listRuns(ctx context.Context, r *request) (any, error) {
	q := r.query()
	filter := runFilter{q.text("q"), flow.State(q.oneOf("state", string(flow.StatePending), string(flow.StateParked))), q.olderThan()}
	cursor, limit := q.paging()
	if err := q.end(); err != nil {
		return nil, err
	}
	var runs page[runView]
	err := c.withFlow(ctx, r.PathValue("flow"), func(f openFlow) error {
		return c.withOutbox(ctx, inside.FlowPrefix+f.name, errNoFlow, func(posted queue.Queue) (err error) {
			runs, err = f.page(ctx, posted, filter, cursor, limit)
			return err
		})
	})
	return runs, err
}

// page puts the runs whose key is exactly the search first, whether or not they have ended.
func (f openFlow) page(ctx context.Context, posted queue.Queue, filter runFilter, cursor string, limit int) (page[runView], error) {
	exact := slices.Compact([]string{filter.text, unquoted(filter.text)})
	var first []runView
	if cursor == "" && filter.text != "" {
		for _, key := range exact {
			e, err := f.get(ctx, key)
			if err != nil && !errors.Is(err, onceward.ErrInvalidKey) {
				return page[runView]{}, err
			}
			if err == nil && filter.matches(e) {
				first = append(first, f.view(e))
			}
		}
	}
	if len(first) >= limit {
		return newPage(first[:limit], queue.Cursor(0, 0)), nil
	}
	rest, err := fill(ctx, posted, "", cursor, limit-len(first), func(event queue.Event) (runView, bool, error) {
		if !startsWith(event.ID, filter.text) || slices.Contains(exact, event.ID) {
			return runView{}, false, nil
		}
		e, err := f.get(ctx, event.ID)
		return f.view(e), isUnfinished(e) && filter.matches(e), err
	})
	rest.Items = slices.Insert(rest.Items, 0, first...)
	return rest, err
}

func (c *Console) getRun(ctx context.Context, r *request) (any, error) {
	errNoRun := notFound("This flow has no run with that key. One that has ended is kept only for its TTL.")
	key, ok := parseRef(r.PathValue("ref"))
	if !ok {
		return nil, errNoRun
	}
	var run runView
	err := c.withFlow(ctx, r.PathValue("flow"), func(f openFlow) error {
		e, err := f.get(ctx, key)
		if err == nil && e.State == flow.StateAbsent {
			return errNoRun
		}
		run = f.view(e)
		return err
	})
	return run, err
}

type runCounts struct{ pending, parked int }

// countRuns reads the steps only of the parked runs. One that has just ended counts as pending, until a service clears it away.
func (c *Console) countRuns(ctx context.Context, name string) (n runCounts, err error) {
	count := func(f openFlow) error {
		for _, err := range f.List(ctx, flow.StateParked) {
			if err != nil {
				return err
			}
			n.parked++
		}
		return c.withOutbox(ctx, inside.FlowPrefix+name, errNoFlow, func(posted queue.Queue) error {
			all, err := posted.Stats(ctx)
			n.pending = max(all.Pending+all.Failed-n.parked, 0)
			return err
		})
	}
	err = c.monitor.inTurn(ctx, func() error { return c.withFlow(ctx, refOf(name), count) })
	return n, err
}
