package oncehttp

// The proxy's inbox steps in twice: as a delivery arrives, to keep it, and each time that it sends it on.

import (
	"crypto/rand"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/admit"
)

// inboxOf returns nil unless the gate is to keep this delivery.
func (x *exchange) inboxOf(gate admit.Gate) admit.Inbox {
	if inbox, ok := gate.(admit.Inbox); ok && !x.needsAnswer && inbox.Keeps(x.r.URL.Path) {
		return inbox
	}
	return nil
}

// receive makes up an id for a delivery that has none. One that came from its body would
// drop the second of two events that happen to be alike.
func (x *exchange) receive(inbox admit.Inbox) {
	if x.clientKey == "" {
		x.clientKey = "no-id-" + rand.Text()
		x.guard.Logger().WarnContext(x.r.Context(), "oncehttp: a webhook delivery has no id, so a repeat of it would be delivered too",
			"name", x.route.name, "path", x.r.URL.Path)
	}
	x.result = inbox.Receive(x.w, x.r, x.delivery())
}

// serveKept runs a delivery from the inbox, under the id that it was received with.
func (x *exchange) serveKept(courier admit.Courier) {
	if !x.readBody() {
		return
	}
	id, received, verified := courier.Kept()
	x.clientKey, x.result.Outcome = id, admit.Withheld
	v := x.route.verifier
	// Anyone could have sent what was received before the webhook had a sender. It must not get our signature.
	if v != nil && !verified && v.Verify(x.r, x.body, received) != nil {
		return
	}
	x.noteSender()
	if !courier.Present(x.delivery()) {
		return
	}
	if v != nil {
		v.SignAfresh(x.r, x.body, time.Now())
	}
	x.result = admit.Result{}
	x.serve(id, nil, onceward.Wait(0))
}

func (x *exchange) delivery() admit.Delivery {
	return admit.Delivery{
		Name: x.route.name, ID: x.clientKey, Key: x.pathKey(x.clientKey), Body: x.body,
		Verified: x.route.verifier != nil, Reruns: x.route.reruns,
		Record: func() (string, string, bool, error) {
			e, err := x.deliveryRecord()
			return e.Key, string(e.State), e.Resolved, err
		},
	}
}

// deliveryRecord returns the record that stands for the delivery, under either of its keys.
func (x *exchange) deliveryRecord() (onceward.Entry, error) {
	ctx, id := x.r.Context(), x.clientKey
	first, err := x.guard.Get(ctx, x.route.name, id)
	if err != nil || x.standsForDelivery(first) {
		return first, err
	}
	e, err := x.guard.Get(ctx, x.route.name, x.pathKey(id))
	if err == nil && e.State == onceward.StateAbsent && first.State == onceward.StateAbsent && first.Resolved {
		return first, nil
	}
	return e, err
}
