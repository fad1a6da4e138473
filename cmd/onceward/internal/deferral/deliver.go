package deferral

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/logging"
	"github.com/onceward/onceward/internal/admit"
	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/internal/problem"
	"github.com/onceward/onceward/oncehttp"
)

// deliver is the queue's deliverFunc.
func (d *Deferrer) deliver(ctx context.Context, r *request) error {
	route, err := d.routeOf(r)
	if err != nil { // it waits for a reload, or for another replica
		return err
	}
	key, _ := oncehttp.SplitKey(r.Key)
	ctx = logging.WithRequest(ctx, route.Label, r.header)
	admit.ShareKey(ctx, &key)
	if r.isDelivery() {
		err = d.attemptDelivery(ctx, route, r)
	} else {
		err = d.attempt(ctx, route, r)
	}
	if onceward.IsPermanent(err) { // the queue's own line has only an id
		d.guard.Logger().WarnContext(ctx, "a delivery failed", "error", err)
	} else if err != nil && ctx.Err() == nil {
		return noted(err)
	}
	return err
}

func (d *Deferrer) attempt(ctx context.Context, route *Route, r *request) error {
	// Connect first, then claim: a kill finds no key claimed while the upstream is down.
	obstacle := d.obstacle(ctx, route, r)
	limit := ageLimit(route.TTL)
	tooOld := limit > 0 && time.Since(r.accepted) > limit
	if obstacle == nil && !tooOld {
		return d.send(ctx, route, r)
	}
	switch e, err := d.guard.Get(ctx, r.Name, r.Key); {
	case err != nil:
		return err
	case e.State == onceward.StateDone:
		return d.judgeRecord(ctx, e, r)
	case e.State == onceward.StateInDoubt && (tooOld || !route.Reruns): // left pending, it would outlive a store that loses the doubt
		return onceward.Permanent(errInDoubt)
	case tooOld:
		return onceward.Permanent(errTooOld)
	default:
		return obstacle
	}
}

// obstacle returns nil if this replica can send r now.
func (d *Deferrer) obstacle(ctx context.Context, route *Route, r *request) error {
	if err := cmp.Or(d.checkOurs(r), d.checkRoute(route, r)); err != nil {
		return err
	}
	return route.upstream().check(ctx)
}

func (d *Deferrer) send(ctx context.Context, route *Route, r *request) error {
	var held, started, reruns bool
	defer func() {
		if started {
			d.sending.Done()
		}
	}()
	answer, err := d.present(ctx, route, r, func(req admit.Request) admit.Decision {
		started = d.startSending()
		if !started {
			held = true
			return withhold
		}
		reruns = req.Reruns
		return admit.Decision{NoWait: true, Fingerprint: r.fingerprint}
	})
	switch {
	case err != nil:
		return err
	case held: // until the queue closes, so that this counts as no failure
		<-ctx.Done()
		return ctx.Err()
	case answer.Outcome == admit.Replayed && answer.Status >= 500:
		return d.judgeReplayedError(ctx, r)
	default:
		route.upstream().noteAnswer(answer)
		return answer.judge(reruns)
	}
}

// judgeReplayedError reads the record, since a replay does not show whether it is a verdict or the upstream's own answer.
func (d *Deferrer) judgeReplayedError(ctx context.Context, r *request) error {
	e, err := d.guard.Get(ctx, r.Name, r.Key)
	if err != nil || (e.State == onceward.StateDone && e.Resolved) {
		return err
	}
	return onceward.Permanent(errServerError)
}

// An answer is what the proxy made of a queued request.
type answer struct {
	admit.Result
	header    http.Header
	bodyStart []byte
}

// judge returns nil if the request is done, and a permanent error if it needs a person.
func (a answer) judge(reruns bool) error {
	switch {
	case a.Outcome == admit.Ran && a.Status >= 500:
		return onceward.Permanent(backoff.Outage(errServerError))
	case a.Outcome == admit.Ran, a.Outcome == admit.Replayed, a.RefusedAs(problem.ResponseNotKept(0)):
		return nil
	case a.RefusedAs(problem.KeyReused), a.RefusedAs(problem.CallerChanged):
		return onceward.Permanent(errKeyUsed)
	case a.RefusedAs(problem.OutcomeUnknown(0, false)): // the Guard would not run it again
		return onceward.Permanent(errInDoubt)
	case a.Outcome == admit.InDoubt && !reruns: // by another attempt, the store could have lost the doubt
		return onceward.Permanent(backoff.Outage(errInDoubt))
	case a.Outcome == admit.Released && !isPassing(a.Status):
		return onceward.Permanent(refusedWith(a.Status))
	default:
		return backoff.NotBefore(a.retryAfter(longestRest), a.describe(false))
	}
}

// isPassing reports whether a request that was refused with status may well be taken later.
func isPassing(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooEarly || status == http.StatusTooManyRequests || status >= 500
}

// longestRest bounds what one answer's Retry-After can cost.
const longestRest = time.Hour

// retryAfter returns how long the upstream has asked us to wait, up to longest, or zero.
func (a answer) retryAfter(longest time.Duration) time.Duration {
	if a.Outcome == admit.Refused { // the answer is our own
		return 0
	}
	value := a.header.Get("Retry-After")
	if date, err := http.ParseTime(value); err == nil {
		return min(max(time.Until(date), 0), longest)
	}
	seconds, _ := strconv.ParseUint(value, 10, 32) // nonsense gives zero, and too large a number the largest
	return min(time.Duration(seconds)*time.Second, longest)
}
