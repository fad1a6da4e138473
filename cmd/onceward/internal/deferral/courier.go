package deferral

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/admit"
	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/internal/problem"
)

// attemptDelivery is attempt for a webhook's delivery. Its time in the inbox
// ends only with an attempt, so that each gets one, and keeps the last answer.
func (d *Deferrer) attemptDelivery(ctx context.Context, route *Route, r *request) error {
	age := time.Since(r.accepted)
	if limit := ageLimit(route.Inbox.TTL); limit > 0 && age > limit {
		return onceward.Permanent(errTooOld)
	}
	if err := d.checkOurs(r); err != nil { // its own proxy decides when to give up
		return err
	}
	err := d.obstacle(ctx, route, r)
	if err == nil {
		err = d.sendDelivery(ctx, route, r)
	}
	switch {
	case err == nil, onceward.IsPermanent(err), ctx.Err() != nil:
		return err
	case age > route.Inbox.For:
		return onceward.Permanent(Reason{Undelivered, "its time ran out: " + err.Error()})
	default:
		return err
	}
}

// noted has a journal keep err, and when the next try is, as an outbox does by itself.
func noted(err error) error {
	hint := backoff.HintOf(err)
	if hint.Wait < time.Second {
		return backoff.Noted(err, err.Error())
	}
	return backoff.Noted(err, fmt.Sprintf("%s%s: %v", nextTry, time.Now().Add(hint.Wait).UTC().Format(time.RFC3339), err))
}

const nextTry = "next try at "

// withoutNextTry undoes [noted], for a reader who is told that time anyway.
func withoutNextTry(note string) string {
	if rest, ok := strings.CutPrefix(note, nextTry); ok {
		_, note, _ = strings.Cut(rest, ": ")
	}
	return note
}

func (d *Deferrer) sendDelivery(ctx context.Context, route *Route, r *request) error {
	var started, reruns bool
	defer func() {
		if started {
			d.sending.Done()
		}
	}()
	answer, err := d.presentDelivery(ctx, route, r, func(delivery admit.Delivery) bool {
		started, reruns = d.startSending(), delivery.Reruns
		return started
	})
	if err == nil && started {
		route.upstream().noteAnswer(answer)
	}
	switch {
	case err != nil:
		return err
	case !started: // until the queue closes, so that this counts as no failure
		<-ctx.Done()
		return ctx.Err()
	case answer.Outcome == admit.Ran, answer.Outcome == admit.Replayed, answer.RefusedAs(problem.ResponseNotKept(0)):
		route.upstream().noteTaken()
		return nil
	case answer.RefusedAs(problem.OutcomeUnknown(0, false)):
		return onceward.Permanent(errInDoubt)
	case answer.Outcome == admit.InDoubt && !reruns: // by another attempt, the store could have lost the doubt
		return onceward.Permanent(backoff.Outage(errInDoubt))
	default:
		// A journal does not encrypt its reasons.
		return answer.putOff(route, r, answer.describe(d.config.shared() || d.config.Keys == nil))
	}
}

// refusalBackoff spaces the attempts at a delivery that the upstream refuses.
var refusalBackoff = backoff.Policy{First: 250 * time.Millisecond, Cap: 15 * time.Minute}

// putOff says when to try again. An upstream that is down is left to the queue, which probes it and
// speeds up when it is back. Any other refusal is the delivery's own, and must not slow the rest.
func (a answer) putOff(route *Route, r *request, cause error) error {
	asked := a.retryAfter(route.Inbox.For)
	if a.Outcome == admit.Refused || (saysDown(a.Status) && !route.upstream().takesOthers()) {
		return backoff.NotBefore(asked, cause)
	}
	// Attempts made during an outage count too, so the age bounds the wait.
	wait := min(refusalBackoff.Delay(r.attempt), time.Since(r.accepted))
	return backoff.QuietFor(max(wait, asked), cause)
}

func saysDown(status int) bool {
	return status == http.StatusTooManyRequests || (http.StatusBadGateway <= status && status <= http.StatusGatewayTimeout)
}

// describe returns the answer as an operator sees it.
func (a answer) describe(withBody bool) error {
	switch body := strings.TrimSpace(strings.ToValidUTF8(string(a.bodyStart), "")); {
	case a.Outcome == admit.Refused:
		return fmt.Errorf("it was not sent: %v", a.Result)
	case a.header.Get(problem.Header) != "":
		return fmt.Errorf("the upstream gave no answer: %s", a.header.Get(problem.Header))
	case a.Status == 0:
		return errors.New("the upstream gave no answer")
	case body == "" || !withBody:
		return fmt.Errorf("the upstream answered %d", a.Status)
	default:
		return fmt.Errorf("the upstream answered %d %q", a.Status, body)
	}
}

// presentDelivery is present for a webhook's delivery. decide reports whether it is to run.
func (d *Deferrer) presentDelivery(ctx context.Context, route *Route, r *request, decide func(admit.Delivery) bool) (answer, error) {
	c := &courier{standIn: d.newStandIn(route, r), decide: decide}
	return c.present(ctx, c)
}

// deliveryRecord asks the middleware, since only that knows which key a delivery's record has.
func (d *Deferrer) deliveryRecord(ctx context.Context, r *request) (record onceward.Entry, found bool, err error) {
	route, routeErr := d.routeOf(r)
	if routeErr == nil {
		_, _ = d.presentDelivery(ctx, route, r, func(delivery admit.Delivery) bool { // after an error, it was not found
			found = true
			record, err = entryOf(delivery)
			return false
		})
	}
	return record, found, err
}

// A courier is the standIn of a webhook's delivery.
type courier struct {
	*standIn
	decide func(admit.Delivery) bool
}

// Kept implements [admit.Courier].
func (c *courier) Kept() (id string, received time.Time, verified bool) {
	return c.request.deliveryID, c.request.received, c.request.verified
}

// Present implements [admit.Courier].
func (c *courier) Present(delivery admit.Delivery) bool {
	c.recognised = delivery.Name == c.request.Name
	return c.recognised && c.decide(delivery)
}

// Admit is asked if the path is no longer a webhook's.
func (*courier) Admit(http.ResponseWriter, *http.Request, admit.Request) admit.Decision {
	return withhold
}
