package deferral

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/journal"
)

// A Failure is a journaled request that needs a person. It holds no credentials.
type Failure struct {
	// ID is the event's.
	ID, Key, Method, Path, Reason string
	Accepted                      time.Time

	name        string
	fingerprint []byte
}

func newFailure(id string, r *request, reason string) Failure {
	path, _, _ := strings.Cut(r.target, "?")
	return Failure{id, r.Key, r.method, strings.Clone(path), reason, r.accepted, r.Name, r.fingerprint}
}

// InDoubt reports whether it waits for its key to be resolved.
func (f Failure) InDoubt() bool { return f.Reason == errInDoubt.Error() }

// Failures returns them all, oldest first.
func (q *Queue) Failures() []Failure {
	q.mu.Lock()
	all := slices.Collect(maps.Values(q.failed))
	q.mu.Unlock()
	slices.SortFunc(all, func(a, b Failure) int { return cmp.Or(a.Accepted.Compare(b.Accepted), cmp.Compare(a.ID, b.ID)) })
	return all
}

// Retry sends failed requests again. Whoever asks vouches that they have not run, so
// their age counts from now, until the proxy restarts.
func (q *Queue) Retry(ctx context.Context, ids ...string) error { return q.retry(ctx, true, ids) }

func (q *Queue) retry(ctx context.Context, vouch bool, ids []string) error {
	return q.settle(ids, func() error { return q.journal.Retry(ctx, ids...) }, func(f Failure) {
		if q.hold(Call{f.name, f.Key}, f.fingerprint); vouch {
			q.vouched[f.ID] = time.Now()
		}
	})
}

// Discard deletes failed requests, which are then never delivered.
func (q *Queue) Discard(ctx context.Context, ids ...string) error {
	return q.settle(ids, func() error { return q.journal.Discard(ctx, ids...) }, func(Failure) {})
}

// settle changes the journal and the maps as one. Retried events wait for mu before they are sent.
func (q *Queue) settle(ids []string, change func() error, each func(Failure)) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, id := range ids {
		if _, ok := q.failed[id]; !ok {
			return fmt.Errorf("%w: %q", journal.ErrNotFailed, id)
		}
	}
	before := q.journal.Stats().Failed
	err := change()
	if err != nil && q.journal.Stats().Failed >= before { // otherwise only its sync failed
		return err
	}
	for _, id := range ids {
		if f, ok := q.failed[id]; ok {
			delete(q.failed, id)
			each(f)
		}
	}
	return err
}

// Resolved says that an operator has just resolved a key, and follows that up at once.
func (q *Queue) Resolved(ctx context.Context, name, key string) error {
	return q.review(ctx, true, slices.DeleteFunc(q.Failures(), func(f Failure) bool { return f.name != name || f.Key != key }))
}

// watchFailed follows up what happens elsewhere: `onceward keys resolve`, another
// replica's console, or a client's own retry. It takes a tenth of the time at most.
func (q *Queue) watchFailed(ctx context.Context) {
	for pause := time.Second; backoff.Sleep(ctx, pause); {
		began := time.Now()
		if err := q.review(ctx, false, q.Failures()); err != nil {
			q.guard.Logger().DebugContext(ctx, "failed requests could not be reviewed", "error", err)
		}
		pause = max(time.Second, 10*time.Since(began))
	}
}

// review drops the requests that are done by now, and sends those whose doubt is cleared.
func (q *Queue) review(ctx context.Context, vouch bool, failures []Failure) error {
	var done, cleared []string
	for _, f := range failures {
		switch e, err := q.guard.Get(ctx, f.name, f.Key); {
		case e.State == onceward.StateDamaged:
		case err != nil:
			return err
		case e.State == onceward.StateDone && bytes.Equal(e.Fingerprint, f.fingerprint):
			done = append(done, f.ID)
		case e.State == onceward.StateAbsent && f.InDoubt():
			cleared = append(cleared, f.ID)
		}
	}
	var discardErr, retryErr error
	if len(done) > 0 {
		discardErr = q.Discard(ctx, done...)
	}
	if len(cleared) > 0 {
		retryErr = q.retry(ctx, vouch, cleared)
	}
	return cmp.Or(discardErr, retryErr)
}
