package deferral

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/onceward/onceward"
)

// A Failure is a queued request that needs a person. It holds no credentials.
type Failure struct {
	Call
	// ID is the event's, and Queue the name of its outbox or the folder of its journal.
	ID, Queue    string
	Method, Path string
	Reason       Reason
	Accepted     time.Time
	Attempts     int
	// Forgotten says that it is in doubt, and that the store has lost the key, which leaves nothing to resolve.
	Forgotten bool
}

// Failures returns up to limit of those whose key starts with keyPrefix, roughly oldest first.
func (d *Deferrer) Failures(ctx context.Context, keyPrefix string, limit int) (failures []Failure, err error) {
	for e, err := range d.queue.list(ctx, failed, keyPrefix) {
		if err != nil || len(failures) == limit {
			return failures, err
		}
		failures = append(failures, d.failureOf(e))
	}
	return failures, nil
}

// Failure returns one by its id, or [ErrNotFailed].
func (d *Deferrer) Failure(ctx context.Context, id string) (Failure, error) {
	e, err := d.queue.get(ctx, id)
	if err != nil {
		return Failure{}, err
	}
	return d.failureOf(e), nil
}

func (d *Deferrer) failureOf(e event) Failure {
	return Failure{
		Call: e.Call, ID: e.id, Queue: d.config.queueName(), Method: e.method, Path: e.shownPath(),
		Reason: e.reason, Accepted: e.accepted, Attempts: e.attempts, Forgotten: (*d.forgotten.Load())[e.id],
	}
}

// shownPath leaves out the rest of the target, which can hold a password or a token.
func (r *request) shownPath() string {
	target, err := url.ParseRequestURI(r.target)
	if err != nil {
		return ""
	}
	return strings.Clone(target.EscapedPath())
}

// Retry sends failed requests again. Whoever asks vouches that they have not run, so a
// stored server error is forgotten, and their age counts from now.
func (d *Deferrer) Retry(ctx context.Context, ids ...string) error {
	for _, id := range ids {
		e, err := d.queue.get(ctx, id)
		if err == nil && e.reason.Code == ServerError {
			err = d.forgetServerError(ctx, e.request)
		}
		if err != nil {
			return err
		}
	}
	return d.queue.retry(ctx, ids, true)
}

func (d *Deferrer) forgetServerError(ctx context.Context, r *request) error {
	e, err := d.guard.Get(ctx, r.Name, r.Key)
	if err == nil && d.holdsServerError(ctx, e, r) {
		return d.guard.Forget(ctx, e)
	}
	return err
}

// holdsServerError reports whether e is the upstream's own 5xx to r. A verdict is not, whatever its status.
func (d *Deferrer) holdsServerError(ctx context.Context, e onceward.Entry, r *request) bool {
	return e.State == onceward.StateDone && errors.Is(d.judgeRecord(ctx, e, r), errServerError)
}

// Discard deletes failed requests, which are then never delivered.
func (d *Deferrer) Discard(ctx context.Context, ids ...string) error {
	return d.queue.discard(ctx, ids)
}
