package console

import (
	"context"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/operator/keys"
	"github.com/onceward/onceward/internal/operator/queue"
)

// extrasWait is how long a key's page waits for its history, and for its events.
const extrasWait = 3 * time.Second

func keyRef(name, key string) string { return refOf(name) + "." + refOf(key) }

func parseKeyRef(ref string) (name, key string, ok bool) {
	first, second, _ := strings.Cut(ref, ".")
	name, hasName := parseRef(first)
	key, hasKey := parseRef(second)
	return name, key, hasName && hasKey && len(name) <= onceward.MaxName && len(key) <= onceward.MaxKey
}

type keyView struct {
	Ref string `json:"ref"`
	keys.View
	Exact bool `json:"exact,omitempty"`
}

func viewKey(r keys.Record) keyView { return keyView{keyRef(r.Name, r.Key), r.View(false), r.Exact} }

type keyDetail struct {
	keyView
	Retry      keys.Retry  `json:"retry"`
	History    []auditView `json:"history"`
	Events     []eventView `json:"events"`
	Flow       *runLink    `json:"flow,omitempty"`
	Incomplete []string    `json:"incomplete,omitempty"`
}

type runLink struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Key  string `json:"key"`
	Ref  string `json:"ref"`
}

func (c *Console) listKeys(ctx context.Context, r *request) (any, error) {
	q := r.query()
	search := keys.Request{Text: q.text("q"), Filter: keys.Filter{
		Name: q.text("name"), Caller: q.text("caller"), Path: q.text("path"), Method: q.text("method"),
		Status: q.httpStatus(), OlderThan: q.olderThan(),
		State: onceward.State(q.oneOf("state", "running", "in-doubt", "done", "damaged")),
	}}
	search.Cursor, search.Limit = q.paging()
	if err := q.end(); err != nil {
		return nil, err
	}
	found, err := keys.Search(ctx, c.guard, search)
	var views []keyView
	for _, record := range found.Records {
		views = append(views, viewKey(record))
	}
	return newPage(views, found.Next), err
}

func (c *Console) getKey(ctx context.Context, r *request) (any, error) {
	name, key, ok := parseKeyRef(r.PathValue("ref"))
	if !ok {
		return nil, notFound("That is not the ref of a key. Search for the key instead.")
	}
	record, err := keys.Get(ctx, c.guard, name, key)
	if err != nil {
		return nil, err
	}
	d := keyDetail{keyView: viewKey(record), Retry: record.Retry()}
	if flow, run, isFlow := record.Run(); isFlow {
		d.Flow = &runLink{refOf(flow), flow, run, refOf(run)}
	}
	ctx, cancel := context.WithTimeout(ctx, extrasWait)
	defer cancel()
	history, err := c.trail.History(ctx, record.Subject())
	d.History = viewAudit(history)
	if err != nil {
		d.Incomplete = append(d.Incomplete, "history")
	}
	if d.Events, err = c.eventsOfKey(ctx, name, key); err != nil {
		d.Incomplete = append(d.Incomplete, "events")
	}
	return d, nil
}

// eventsOfKey returns those that it could read, even with an error.
func (c *Console) eventsOfKey(ctx context.Context, name, key string) (views []eventView, failure error) {
	views = []eventView{}
	for _, q := range c.givenQueues() {
		keyed, ok := q.Queue.(queue.Keyed)
		if !ok {
			continue
		}
		events, err := keyed.OfKey(ctx, name, key)
		if err != nil {
			failure = err
		}
		for _, e := range events {
			views = append(views, viewEvent(q, e))
		}
	}
	return views, failure
}
