package deferral

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/journal"
)

// A Failure is a journaled request that needs a person. It holds no credentials.
type Failure struct {
	Call
	// ID is the event's.
	ID, Method, Path, Reason string
	Accepted                 time.Time
	// Forgotten says that it is in doubt, and that the store has lost the key, which leaves nothing to resolve.
	Forgotten bool

	fingerprint []byte
}

func newFailure(id string, r *request, reason string) Failure {
	f := Failure{Call: r.Call, ID: id, Method: r.method, Reason: reason, Accepted: r.accepted, fingerprint: r.fingerprint}
	if target, err := url.ParseRequestURI(r.target); err == nil { // a whole target can hold a password, or a token
		f.Path = strings.Clone(target.EscapedPath())
	}
	return f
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

func (q *Queue) failuresOf(c Call) (failures []Failure) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, id := range q.failing[c] {
		failures = append(failures, q.failed[id])
	}
	return failures
}

// keep is called under mu.
func (q *Queue) keep(f Failure) {
	q.failed[f.ID] = f
	q.failing[f.Call] = append(q.failing[f.Call], f.ID)
}

// take removes failures from the maps, all or none. If they are to be sent, it makes them pending.
func (q *Queue) take(ids []string, send, vouch bool) (taken []Failure, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, id := range ids {
		if _, ok := q.failed[id]; !ok {
			return nil, fmt.Errorf("%w: %q", journal.ErrNotFailed, id)
		}
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		f := q.failed[id]
		taken = append(taken, f)
		delete(q.failed, id)
		q.failing[f.Call] = slices.DeleteFunc(q.failing[f.Call], func(other string) bool { return other == id })
		if len(q.failing[f.Call]) == 0 {
			delete(q.failing, f.Call)
		}
		if send {
			q.hold(f.Call, id, f.fingerprint)
		}
		if vouch {
			q.vouched[id] = time.Now()
		}
	}
	return taken, nil
}

// Retry sends failed requests again. Whoever asks vouches that they have not run, so a
// stored server error is forgotten, and their age counts from now until the proxy restarts.
func (q *Queue) Retry(ctx context.Context, ids ...string) error {
	for _, id := range ids {
		q.mu.Lock()
		f := q.failed[id]
		q.mu.Unlock()
		if f.Reason != errAnswered.Error() {
			continue
		}
		e, err := q.guard.Get(ctx, f.Name, f.Key)
		if err == nil && e.State == onceward.StateDone && errors.Is(judgeRecord(e, f.fingerprint), errAnswered) {
			err = q.guard.Forget(ctx, e)
		}
		if err != nil {
			return err
		}
	}
	return q.settle(ctx, ids, true, true)
}

// Discard deletes failed requests, which are then never delivered.
func (q *Queue) Discard(ctx context.Context, ids ...string) error {
	return q.settle(ctx, ids, false, false)
}

// settle changes the maps first, and the journal outside mu, since that waits for the disk.
func (q *Queue) settle(ctx context.Context, ids []string, send, vouch bool) error {
	taken, err := q.take(ids, send, vouch)
	if err != nil || len(ids) == 0 {
		return err
	}
	change := q.journal.Discard
	if send {
		change = q.journal.Retry
	}
	if err = change(ctx, ids...); err == nil || errors.Is(err, journal.ErrNotSynced) {
		return err
	}
	for _, f := range taken {
		found, readErr := q.readBack(ctx, f.ID)
		q.mu.Lock()
		delete(q.vouched, f.ID)
		q.release(f.Call, f.ID)
		if found || readErr != nil { // one whose bytes are damaged could never be settled
			q.keep(f)
		}
		q.mu.Unlock()
	}
	return err
}

// Resolved says that an operator has just resolved a key, and follows that up at once.
func (q *Queue) Resolved(ctx context.Context, name, key string) error {
	return q.review(ctx, q.failuresOf(Call{name, key}))
}

// watchFailed follows up what happens elsewhere: `onceward keys resolve`, another
// replica's console, or a client's own retry. It takes a tenth of the time at most.
func (q *Queue) watchFailed(ctx context.Context) {
	for pause := time.Second; backoff.Sleep(ctx, pause); {
		began := time.Now()
		if err := q.review(ctx, q.Failures()); err != nil {
			q.guard.Logger().DebugContext(ctx, "failed requests could not be reviewed", "error", err)
		}
		pause = max(time.Second, 10*time.Since(began))
	}
}

// isForgotten reports whether a key that was in doubt is gone with no verdict.
func isForgotten(e onceward.Entry) bool { return e.State == onceward.StateAbsent && !e.Resolved }

func (q *Queue) noteForgotten(id string, forgotten bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if f, ok := q.failed[id]; ok {
		f.Forgotten = forgotten
		q.failed[id] = f
	}
}

// review drops the requests that are done by now. It sends those that someone says did not happen,
// and those whose key has come to another end: they fail again, and keep that as their reason.
func (q *Queue) review(ctx context.Context, failures []Failure) error {
	var done, cleared, again []string
	for _, f := range failures {
		e, err := q.guard.Get(ctx, f.Name, f.Key)
		if err == nil && f.InDoubt() {
			q.noteForgotten(f.ID, isForgotten(e))
		}
		switch {
		case e.State == onceward.StateDamaged:
		case err != nil:
			return err
		case e.State == onceward.StateAbsent && e.Resolved && f.InDoubt():
			cleared = append(cleared, f.ID)
		case e.State != onceward.StateDone:
		case judgeRecord(e, f.fingerprint) == nil:
			done = append(done, f.ID)
		case !slices.Contains([]string{errKeyUsed.Error(), errAnswered.Error(), errSettings.Error()}, f.Reason):
			again = append(again, f.ID)
		}
	}
	return errors.Join(q.settle(ctx, done, false, false), q.settle(ctx, cleared, true, true), q.settle(ctx, again, true, false))
}
