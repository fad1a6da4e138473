package deferral

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/admit"
	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/internal/problem"
	"github.com/onceward/onceward/journal"
	"github.com/onceward/onceward/oncehttp"
)

// Why a request is kept as failed. These are stored, and known again by their text.
var (
	errInDoubt  = errors.New("in doubt: it may or may not have taken effect")
	errTooOld   = errors.New("older than the TTL: had it run elsewhere, that would be forgotten by now")
	errKeyUsed  = errors.New("its key has since been used, by a retry with other credentials or by another request")
	errAnswered = errors.New("the upstream answered with a server error, which its retries now get")
	errSettings = errors.New("the proxy's settings have changed, and no longer guard it under the same key")
)

// deliver is the journal's function.
func (q *Queue) deliver(ctx context.Context, data []byte) error {
	select {
	case <-q.loaded:
	case <-ctx.Done():
		return ctx.Err()
	}
	id := journal.AttemptFrom(ctx).ID
	r, err := decode(id, data, q.Keys)
	if err != nil {
		return onceward.Permanent(err)
	}
	err = q.send(ctx, id, r)
	if permanent := onceward.IsPermanent(err); err == nil || permanent {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.release(r.Call, id)
		if delete(q.vouched, id); permanent {
			q.keep(newFailure(id, r, err.Error()))
		}
	}
	return err
}

func (q *Queue) send(ctx context.Context, id string, r *request) error {
	// Connect first, then claim: a kill finds no key claimed while the upstream is down.
	unreachable := q.upstream.check(ctx)
	if tooOld := q.tooOld(id, r); tooOld || unreachable != nil {
		switch e, err := q.guard.Get(ctx, r.Name, r.Key); {
		case err != nil:
			return err
		case e.State == onceward.StateDone:
			return onceward.Permanent(judgeRecord(e, r.fingerprint))
		case e.State == onceward.StateInDoubt && (tooOld || !q.Reruns): // left pending, it would outlive a store that loses the doubt
			return onceward.Permanent(errInDoubt)
		case tooOld:
			return onceward.Permanent(errTooOld)
		default:
			return unreachable
		}
	}
	d := &delivery{queue: q, request: r, header: http.Header{}}
	revived, err := r.revive(admit.With(ctx, d))
	if err != nil {
		return onceward.Permanent(err)
	}
	d.run(revived)
	if d.held { // until the journal closes, so that this counts as no failure
		<-ctx.Done()
		return ctx.Err()
	}
	return d.judge()
}

// judgeRecord returns nil if a key that is done finishes the request with this fingerprint.
// A server error does not: an upstream that is starting could use up a whole backlog with those.
func judgeRecord(e onceward.Entry, fingerprint []byte) error {
	if !bytes.Equal(e.Fingerprint, fingerprint) {
		return errKeyUsed
	}
	if res, err := oncehttp.ParseResponse(e.Result); err == nil && res.Status >= 500 {
		return errAnswered
	}
	return nil
}

// tooOld keeps some time in hand for the claim to reach the store.
func (q *Queue) tooOld(id string, r *request) bool {
	q.mu.Lock()
	since, vouched := q.vouched[id]
	q.mu.Unlock()
	if !vouched {
		since = r.accepted
	}
	return q.TTL > 0 && time.Since(since) > q.TTL-min(q.TTL/10, time.Minute)
}

// A delivery is the gate of a journaled request, and takes the place of its client.
type delivery struct {
	queue    *Queue
	request  *request
	header   http.Header
	admitted bool
	held     bool // it came after the Queue had stopped delivering
	reruns   bool
	outcome  string
	status   int
}

func (d *delivery) Header() http.Header         { return d.header }
func (d *delivery) Write(p []byte) (int, error) { return len(p), nil }
func (d *delivery) WriteHeader(int)             {}
func (d *delivery) Flush()                      {}

func (d *delivery) Admit(_ http.ResponseWriter, _ *http.Request, req admit.Request) admit.Decision {
	d.admitted = (Call{req.Name, req.Key}) == d.request.Call && req.Differs(d.request.fingerprint) == nil
	if !d.admitted {
		return admit.Decision{Outcome: "not-sent"}
	}
	d.queue.mu.Lock()
	defer d.queue.mu.Unlock()
	if d.queue.stopped {
		d.admitted, d.held = false, true
		return admit.Decision{Outcome: "not-sent"}
	}
	d.queue.sending++
	d.reruns = req.Reruns
	return admit.Decision{NoWait: true, Fingerprint: d.request.fingerprint}
}

func (d *delivery) Ended(outcome string, status int) {
	d.outcome, d.status = outcome, status
	if d.admitted {
		d.queue.mu.Lock()
		defer d.queue.mu.Unlock()
		d.queue.sending--
	}
}

// MaySend reports false for a journaled request that has got past the middleware
// by another way than the one it was accepted for.
func MaySend(ctx context.Context) bool {
	d, journaled := admit.From(ctx).(*delivery)
	return !journaled || d.admitted
}

func (d *delivery) run(r *http.Request) {
	defer func() {
		// The middleware has left the key in doubt, as it does for a response that is cut off.
		if p := recover(); p != nil && p != http.ErrAbortHandler { //nolint:errorlint // net/http compares it this way too
			d.queue.guard.Logger().ErrorContext(r.Context(), "a delivery panicked", "panic", p)
		}
	}()
	d.queue.proxy.ServeHTTP(d, r)
}

// judge returns nil if the request is done, and a permanent error if it needs a person.
func (d *delivery) judge() error {
	if !d.admitted && d.header.Get(problem.Header) == problem.Overloaded.Name() {
		return errors.New("the proxy had no room for it")
	}
	if !d.admitted {
		return onceward.Permanent(errSettings)
	}
	switch d.outcome {
	case string(onceward.KindRan), string(onceward.KindReplayed), problem.ResponseNotKept(0).Name():
		if d.status >= 500 && d.outcome == string(onceward.KindRan) {
			return onceward.Permanent(backoff.Outage(errAnswered))
		}
		if d.status >= 500 && d.outcome != problem.ResponseNotKept(0).Name() {
			return onceward.Permanent(errAnswered)
		}
		return nil
	case problem.KeyReused.Name(), problem.CallerChanged.Name():
		return onceward.Permanent(errKeyUsed)
	case problem.OutcomeUnknown(0, false).Name(): // the Guard would not run it again
		return onceward.Permanent(errInDoubt)
	case string(onceward.KindInDoubt):
		if !d.reruns { // by another attempt, the store could have lost the doubt
			return onceward.Permanent(backoff.Outage(errInDoubt))
		}
	case string(onceward.KindReleased):
		if passing := d.status == http.StatusRequestTimeout || d.status == http.StatusTooEarly ||
			d.status == http.StatusTooManyRequests || d.status >= 500; !passing {
			return onceward.Permanent(fmt.Errorf("the upstream refused it with %d %s", d.status, http.StatusText(d.status)))
		}
	}
	return backoff.NotBefore(d.retryAfter(), fmt.Errorf("%s, with status %d", d.outcome, d.status))
}

// longestRest bounds what one answer's Retry-After can cost.
const longestRest = time.Hour

// retryAfter returns how long the upstream has asked us to wait, or zero.
func (d *delivery) retryAfter() time.Duration {
	if d.header.Get(problem.Header) != "" { // the answer is our own
		return 0
	}
	value := d.header.Get("Retry-After")
	if date, err := http.ParseTime(value); err == nil {
		return min(max(time.Until(date), 0), longestRest)
	}
	seconds, _ := strconv.ParseUint(value, 10, 32) // nonsense gives zero, and too large a number the largest
	return min(time.Duration(seconds)*time.Second, longestRest)
}
