// Package admit lets the proxy step into the middleware, after a keyed request has
// been read and before its key is claimed.
package admit

import (
	"context"
	"net/http"

	"github.com/onceward/onceward/internal/problem"
)

// A Request is what the middleware has made of one.
type Request struct {
	// Name and Key are those of the call, and ClientKey the key as it was sent.
	Name, Key, ClientKey string
	Fingerprint          []byte
	// Body waits for the memory to hold the body, which the Gate must not keep.
	Body func() ([]byte, error)
	// Reruns says that the policy lets a retry of a key in doubt get further.
	Reruns bool
	// Differs returns nil if a stored fingerprint, of any format, is this request's,
	// and otherwise the answer to give.
	Differs func(stored []byte) *problem.Problem
}

// A Decision says what becomes of a request. The zero Decision lets it go on.
type Decision struct {
	// Outcome and Status, for the log, say that the Gate has answered.
	Outcome string
	Status  int
	// NoWait lets it go on, but not wait for a running copy.
	NoWait bool
	// Fingerprint, if set, is the one to claim the key under. The request must not differ from it.
	Fingerprint []byte
}

// A Gate sees one request.
type Gate interface {
	Admit(http.ResponseWriter, *http.Request, Request) Decision
	// Ended is told the outcome and the status, as they are logged.
	Ended(outcome string, status int)
}

type gateKey struct{}

// With returns the context for a request that g is to see.
func With(ctx context.Context, g Gate) context.Context { return context.WithValue(ctx, gateKey{}, g) }

// From returns the request's Gate, or nil.
func From(ctx context.Context) Gate {
	g, _ := ctx.Value(gateKey{}).(Gate)
	return g
}
