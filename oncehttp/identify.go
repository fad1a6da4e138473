package oncehttp

import (
	"errors"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/admit"
	"github.com/onceward/onceward/internal/problem"
)

func (x *exchange) serveKeyed(gate admit.Gate) {
	if gate != nil {
		defer func() { gate.Ended(x.result) }()
	}
	// What the headers can refuse is refused before the body is read.
	keyInBody := x.keySource.needsBody()
	if !keyInBody && !x.findKeyAndCaller(gate) {
		return
	}
	if !x.readBody() {
		return
	}
	meaning, err := x.bodyAsSent()
	if err != nil {
		x.guard.Logger().ErrorContext(x.r.Context(), "oncehttp: "+err.Error(), "path", x.r.URL.Path)
		x.refuse(problem.Misconfigured)
		return
	}
	if keyInBody && !x.findKeyAndCaller(gate) {
		return
	}
	key, digests := x.identify(meaning)
	if gate != nil {
		x.serveThrough(gate, key, digests)
	} else {
		x.serve(key, digests)
	}
}

// findKeyAndCaller returns false if the request has been dealt with: refused, or passed on for want of a key.
func (x *exchange) findKeyAndCaller(gate admit.Gate) bool {
	var refusal *problem.Problem
	x.clientKey, refusal = x.readKey(x.r, x.body)
	switch {
	case refusal != nil:
		x.refuse(*refusal)
	case x.clientKey != "":
		return x.findCaller(gate)
	case gate != nil && !gate.Bypass():
		x.result.Outcome = admit.Withheld
	default:
		x.result.Outcome = admit.Unguarded
		x.next.ServeHTTP(x.w, x.request(x.r.Context()))
	}
	return false
}

func (x *exchange) serveThrough(gate admit.Gate, key string, digests []byte) {
	decision := gate.Admit(x.w, x.r, admit.Request{
		Name: x.route.name, Key: key, ClientKey: x.clientKey, Fingerprint: digests, Body: x.loadBody, Reruns: x.route.reruns,
		Differs: func(stored []byte) *problem.Problem { return x.differs(stored, digests) },
	})
	if decision.Fingerprint != nil {
		digests = decision.Fingerprint
	}
	switch {
	case decision.End.Outcome != 0:
		x.result = decision.End
	case decision.NoWait:
		x.serve(key, digests, onceward.Wait(0))
	default:
		x.serve(key, digests)
	}
}

// begin claims the request's key, or finds its outcome.
func (x *exchange) begin(key string, digests []byte, opts []onceward.CallOption) (*onceward.Call, error) {
	if x.route.source != nil {
		return x.beginDelivery(key, opts)
	}
	call, err := x.beginAs(key, digests, opts)
	if stored, ok := storedFingerprint(err); ok {
		x.mismatch = x.differs(stored, digests)
		if x.mismatch == nil {
			x.unloadBody()
			return x.beginAs(key, stored, opts)
		}
	}
	return call, err
}

func (x *exchange) beginAs(key string, digests []byte, opts []onceward.CallOption) (*onceward.Call, error) {
	return x.guard.Begin(x.r.Context(), x.route.name, key, append(opts, onceward.Fingerprint(digests))...)
}

// storedFingerprint returns the one that err says the key is bound to.
func storedFingerprint(err error) (stored []byte, ok bool) {
	if refusal, ok := errors.AsType[*onceward.RefusedError](err); ok && refusal.Is(onceward.ErrMismatch) {
		return refusal.Fingerprint, true
	}
	return nil, false
}

// isGuardedBy reports whether outer is the call of this same request, as when the
// middleware is mounted twice.
func (x *exchange) isGuardedBy(outer *onceward.Call, key string) bool {
	return outer != nil && outer.Name() == x.route.name &&
		(outer.Key() == key || (x.route.source != nil && outer.Key() == x.pathKey(key)))
}

func (x *exchange) note() string { return x.r.Method + " " + x.r.URL.EscapedPath() }
