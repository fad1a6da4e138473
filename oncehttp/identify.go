package oncehttp

import (
	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/admit"
	"github.com/onceward/onceward/internal/problem"
)

// callerRules say who sent a request.
type callerRules struct{}

// webhookTerms are the settings that only a webhook has.
type webhookTerms struct{ replayBody bool }

func (x *exchange) serveKeyed() {
	values := x.r.Header[x.header]
	if len(values) == 0 {
		x.refuse(problem.KeyMissing(x.header))
		return
	}
	var err error
	if x.clientKey, err = parseKeys(values); err != nil {
		x.refuse(problem.KeyInvalid(err.Error()))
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
	key, digests := x.identify(x.r, x.clientKey, meaning)
	if gate := admit.From(x.r.Context()); gate != nil {
		x.serveThrough(gate, key, digests)
	} else {
		x.serve(key, digests)
	}
}

func (x *exchange) serveThrough(gate admit.Gate, key string, digests []byte) {
	defer func() { gate.Ended(x.outcome, x.status) }()
	decision := gate.Admit(x.w, x.r, admit.Request{
		Name: x.route.name, Key: key, ClientKey: x.clientKey, Fingerprint: digests, Body: x.body,
		Mismatch: func(other []byte) problem.Problem { return mismatch(other, digests) },
	})
	switch {
	case decision.Outcome != "":
		x.outcome, x.status = decision.Outcome, decision.Status
	case decision.NoWait:
		x.serve(key, digests, onceward.Wait(0))
	default:
		x.serve(key, digests)
	}
}

func (x *exchange) serveWebhook() {
	if !x.readBody() {
		return
	}
	var err error
	switch x.clientKey, err = x.route.source.id(x.r.Header, x.body); {
	case err != nil:
		x.refuse(problem.KeyInvalid(err.Error()))
	case x.clientKey == "":
		x.outcome = string(onceward.KindUnguarded)
		x.guard.Logger().WarnContext(x.r.Context(), "oncehttp: a webhook delivery has no id, and runs unguarded",
			"name", x.route.name, "path", x.r.URL.Path)
		x.next.ServeHTTP(x.w, x.request(x.r.Context()))
	default:
		x.serve(x.clientKey, nil)
	}
}

// begin claims the request's key, or finds its outcome.
func (x *exchange) begin(key string, digests []byte, opts []onceward.CallOption) (*onceward.Call, error) {
	return x.guard.Begin(x.r.Context(), x.route.name, key, append(opts, onceward.Fingerprint(digests))...)
}

func (x *exchange) note() string { return x.r.Method + " " + x.r.URL.EscapedPath() }
