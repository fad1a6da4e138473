package adminapi_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/console"
	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/internal/eventtable"
	"github.com/onceward/onceward/journal"
	"github.com/onceward/onceward/outbox"
	"github.com/onceward/onceward/store/memstore"
)

// failures is more than an outbox reads at a time.
const failures = eventtable.ListPage + 5

// A target refuses events for good until it is mended. The event "later" stays pending.
type target struct {
	mended    atomic.Bool
	delivered atomic.Int64
}

func (t *target) process(_ context.Context, event string) error {
	switch {
	case event == "later":
		return errors.New("busy")
	case !t.mended.Load():
		return onceward.Permanent(errors.New("no such <address>"))
	}
	t.delivered.Add(1)
	return nil
}

func eventsAreListedAndSettled(c client, t *target, post func(id, event string)) {
	post("waits", "later")
	for i := range failures {
		post(fmt.Sprintf("mail-%03d", i), secret)
	}
	queue := params{"queue": c.awaitCount("queues", "mail", "failed", failures)}
	list := func(name, value string) []object {
		return c.all("listEvents", params{"queue": queue["queue"], "limit": "100", name: value})
	}
	takesEachParameter(c, "listEvents", queue)
	failed, distinct := list("state", "failed"), map[any]bool{}
	for _, e := range failed {
		distinct[e["id"]] = true
	}
	c.equal([]int{len(failed), len(distinct), len(list("older_than", "0")), len(list("older_than", "1h")), len(list("q", `"mail-13"`))},
		[]int{failures, failures, failures + 1, 0, 3})
	c.equal([]any{failed[0]["attempts"], failed[0]["last_error"]}, "[1 no such <address>]")
	c.await("a next try", func() bool { return list("state", "pending")[0]["next_try"] != nil })
	c.change("refused", "discardEvents", queue, nil, list("state", "pending")...)

	// One operator retries an event, and it fails again. Another still has the first failure on the screen.
	seen := list("q", "mail-000")
	c.change("done", "discardEvents", queue, object{"dry_run": true}, seen...)
	c.change("done", "retryEvents", queue, nil, seen...)
	c.await("a second failure", func() bool { return list("q", "mail-000")[0]["state"] == "failed" })
	c.change("changed", "discardEvents", queue, nil, seen...)
	c.change("done", "discardEvents", queue, nil, list("q", "mail-000")...)
	c.equal(c.trail("mail-000"), "[discard:event:done retry:event:done]")

	t.mended.Store(true)
	some := list("q", "mail-01")
	c.change("done", "retryEvents", queue, nil, some...)
	c.awaitCount("queues", "mail", "failed", failures-11)
	c.await("the deliveries", func() bool { return t.delivered.Load() == 10 })
	c.change("changed", "retryEvents", queue, nil, some...)
}

func TestJournal(t *testing.T) {
	t.Parallel()
	var mail target
	j, err := journal.Open(t.Context(), t.TempDir(), mail.process, journal.Backoff(time.Hour, time.Hour), journal.Logger(nil))
	if err != nil {
		t.Fatal(err)
	}
	defer j.Close()
	c := newClient(t, memstore.New(), map[string]bool{}, console.Journal("mail", j))
	eventsAreListedAndSettled(c, &mail, func(id, event string) {
		_, err := j.Post(t.Context(), event, journal.ID(id))
		c.must(err)
	})
	c.must(j.Close())
	c.await("a stale count", func() bool { return c.call("getStatus", nil, nil).list("queues")[0]["stale"] == true })
}

func outboxEventsAreListedAndSettled(c client, store onceward.Store) {
	var mail target
	box, err := outbox.Open(c.Context(), c.guard, "mail", mail.process, outbox.Backoff(time.Hour, time.Hour))
	c.must(err)
	defer box.Close()
	eventsAreListedAndSettled(c, &mail, func(id, event string) {
		_, err := box.Post(c.Context(), event, outbox.ID(id))
		c.must(err)
	})

	// The statement itself checks the failure, since another can come between it and the read.
	table, err := eventtable.Open(c.Context(), database.Of(store), "mail")
	c.must(err)
	row, err := table.Find(c.Context(), "mail-001")
	c.must(err)
	row.Due.V--
	for _, change := range []func(context.Context, eventtable.Row) (int64, error){table.RetryFailure, table.RetryFailureAfresh, table.DiscardFailure} {
		n, err := change(c.Context(), *row)
		c.equal([]any{n, err}, "[0 <nil>]")
	}
}

func aProxysOutboxIsReadOnly(c client) {
	box, err := outbox.Open(c.Context(), c.guard, "deferred:http", new(target).process)
	c.must(err)
	defer box.Close()
	_, err = box.Post(c.Context(), secret)
	c.must(err)
	queue := params{"queue": c.awaitCount("queues", "deferred:http", "failed", 1)}
	e := c.all("listEvents", queue)[0]
	c.refuses(http.StatusForbidden, "read_only", "retryEvents", queue, object{"items": []object{{"ref": e["ref"], "version": e["version"]}}})
}

func noTablesAreCreated(c client, store onceward.Store) {
	c.call("getStatus", nil, nil)
	c.refuses(http.StatusNotFound, "not_found", "listEvents", params{"queue": "outbox-YQ"}, nil)
	c.refuses(http.StatusNotFound, "not_found", "listRuns", params{"flow": "YQ"}, nil)
	exists, err := eventtable.Exists(c.Context(), database.Of(store))
	c.equal([]any{exists, err}, "[false <nil>]")
}
