package console

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/internal/operator/keys"
	"github.com/onceward/onceward/internal/operator/queue"
)

// A filtered page ends after this many reads of its queue, or this long, even if it is short.
const (
	maxReads = 64
	fillWait = 2 * time.Second
)

type eventView struct {
	Ref        string      `json:"ref"`
	Version    string      `json:"version"`
	Queue      string      `json:"queue"`
	ID         string      `json:"id"`
	State      queue.State `json:"state"`
	Posted     time.Time   `json:"posted"`
	AgeSeconds float64     `json:"age_seconds"`
	Attempts   int         `json:"attempts"`
	Running    bool        `json:"running"`
	NextTry    time.Time   `json:"next_try,omitzero"`
	LastError  string      `json:"last_error,omitempty"`
	OrderKey   string      `json:"order_key,omitempty"`
	Key        string      `json:"key,omitempty"`
	KeyRef     string      `json:"key_ref,omitempty"`
	Name       string      `json:"name,omitempty"`
	Caller     string      `json:"caller,omitempty"`
	Method     string      `json:"method,omitempty"`
	Path       string      `json:"path,omitempty"`
	Status     int         `json:"status,omitempty"`
	InDoubt    bool        `json:"in_doubt,omitempty"`
}

func viewEvent(q queue.Named, e queue.Event) eventView {
	v := eventView{
		Ref: refOf(e.ID), Version: e.Version, Queue: queueID(q), ID: e.ID, State: e.State,
		Posted: e.Posted.UTC(), AgeSeconds: seconds(time.Since(e.Posted)), Attempts: e.Attempts, Running: e.Running,
		NextTry: e.Due.UTC(), LastError: e.Reason, OrderKey: e.OrderKey,
		Key: e.ClientKey, Name: e.Name, Caller: e.Caller, Method: e.Method, Path: e.Path, Status: e.Status, InDoubt: e.InDoubt,
	}
	if e.Key != "" {
		v.KeyRef = keyRef(e.Name, e.Key)
	}
	return v
}

type eventFilter struct {
	text, path, caller string
	status             int
	olderThan          time.Duration
}

func (f eventFilter) matches(e queue.Event) bool {
	return (startsWith(e.ID, f.text) || startsWith(e.ClientKey, f.text)) && strings.HasPrefix(e.Path, f.path) &&
		(f.caller == "" || f.caller == e.Caller || f.caller == keys.NoCaller && e.Caller == "") &&
		(f.status == 0 || f.status == e.Status) && (f.olderThan == 0 || time.Since(e.Posted) >= f.olderThan)
}

// startsWith also takes a search that was pasted with its double quotes.
func startsWith(text, search string) bool {
	return strings.HasPrefix(text, search) || strings.HasPrefix(text, unquoted(search))
}

func unquoted(search string) string {
	if len(search) > 2 && search[0] == '"' && search[len(search)-1] == '"' {
		return search[1 : len(search)-1]
	}
	return search
}

// fill makes a page of the events that view keeps.
func fill[T any](ctx context.Context, q queue.Queue, state queue.State, cursor string, limit int, view func(queue.Event) (v T, keep bool, err error)) (page[T], error) {
	var items []T
	began := time.Now()
	for range maxReads {
		// A cursor is that of a whole read, so no more is read than would fit.
		events, next, err := q.Page(ctx, state, cursor, min(limit-len(items), 128))
		if err != nil {
			return page[T]{}, err
		}
		for _, e := range events {
			v, keep, err := view(e)
			if err != nil {
				return page[T]{}, err
			}
			if keep {
				items = append(items, v)
			}
		}
		cursor = next
		if cursor == "" || len(items) >= limit || time.Since(began) > fillWait {
			break
		}
	}
	return newPage(items, cursor), nil
}

func (c *Console) listEvents(ctx context.Context, r *request) (any, error) {
	q := r.query()
	f := eventFilter{q.text("q"), q.text("path"), q.text("caller"), q.httpStatus(), q.olderThan()}
	state := queue.State(q.oneOf("state", string(queue.Pending), string(queue.Failed)))
	cursor, limit := q.paging()
	if err := q.end(); err != nil {
		return nil, err
	}
	var events page[eventView]
	err := c.withQueue(ctx, r.PathValue("queue"), func(named queue.Named) (err error) {
		events, err = fill(ctx, named, state, cursor, limit, func(e queue.Event) (eventView, bool, error) {
			return viewEvent(named, e), f.matches(e), nil
		})
		return err
	})
	return events, err
}

func (c *Console) retryEvents(ctx context.Context, r *request) (any, error) {
	return c.changeEvents(ctx, r, audit.Retry, queue.Queue.Retry)
}

func (c *Console) discardEvents(ctx context.Context, r *request) (any, error) {
	return c.changeEvents(ctx, r, audit.Discard, queue.Queue.Discard)
}

func (c *Console) changeEvents(ctx context.Context, r *request, action audit.Action, apply func(q queue.Queue, ctx context.Context, id, version string) error) (any, error) {
	var o order
	if err := r.readOrder(&o); err != nil {
		return nil, err
	}
	var out results
	err := c.withQueue(ctx, r.PathValue("queue"), func(q queue.Named) error {
		if isProxys(q) {
			return newProblem(http.StatusForbidden, "read_only", "These are a proxy's requests. Retry or discard them in that proxy's console.")
		}
		out = c.carryOut(ctx, r, o, func(ctx context.Context, ed keys.Editor, it item) error {
			e, err := failedEvent(ctx, q, it)
			if err != nil {
				return unread(err)
			}
			entry := audit.Entry{Action: action, Subject: eventSubject(q, e)}
			return record(ctx, ed, entry, func() error { return judgeQueue(apply(q, ctx, e.ID, it.Version)) })
		})
		return nil
	})
	return out, err
}

func failedEvent(ctx context.Context, q queue.Queue, it item) (queue.Event, error) {
	id, ok := parseRef(it.Ref)
	if !ok {
		return queue.Event{}, errBadRef
	}
	e, err := q.Get(ctx, id, it.Version)
	if err == nil && e.State != queue.Failed {
		err = queue.ErrNotFailed
	}
	return e, judgeQueue(err)
}

func eventSubject(q queue.Named, e queue.Event) audit.Subject {
	s := audit.Event(q.Name, e.ID)
	if folder, ok := q.Queue.(queue.Folder); ok {
		s.Name = folder.Dir()
	}
	s.Caller, s.Path = e.Caller, e.Path
	return s
}

// judgeQueue marks the errors of a queue after which nothing was changed.
func judgeQueue(err error) error {
	_, isRefusal := errors.AsType[queue.Refusal](err)
	switch {
	case errors.Is(err, queue.ErrChanged):
		return audit.As(audit.Changed, err)
	case errors.Is(err, queue.ErrNotFailed), isRefusal:
		return audit.As(audit.Refused, err)
	default:
		return err
	}
}
