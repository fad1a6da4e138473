// Package admit lets the proxy step into the middleware, after a keyed request has
// been read and before its key is claimed, and tells it what became of the request.
package admit

import (
	"net/http"

	"github.com/onceward/onceward/internal/problem"
)

// A Handler can show a request to a Gate on its way. The middleware's handlers are
// such, and so is the proxy around one.
type Handler interface {
	ServeThrough(http.ResponseWriter, *http.Request, Gate)
}

// A Gate sees one request.
type Gate interface {
	// Admit is asked about a request with a key, unless it was refused as it was read.
	Admit(http.ResponseWriter, *http.Request, Request) Decision
	// Bypass is asked in place of Admit about any other: one that is not guarded, or
	// a webhook's, unless the Gate is a Courier. If it reports false, the request is dropped with no answer.
	Bypass() bool
	// Unsent is told by the proxy that an admitted request never left for the
	// upstream. It reports whether it has answered the request.
	Unsent(http.ResponseWriter) bool
	// Ended is told what became of a request with a key, or of a Courier's, even if the handler panics.
	Ended(Result)
}

// A Request is what the middleware has made of one.
type Request struct {
	// Name and Key are those of the call, and ClientKey the key as it was sent.
	Name, Key, ClientKey string
	Fingerprint          []byte
	// Body waits for the memory to hold the body, which the Gate must not keep.
	Body func() ([]byte, error)
	// Reruns says that the policy runs a key in doubt again, with no verdict.
	Reruns bool
	// Differs returns nil if a stored fingerprint, of any format, is this request's,
	// and otherwise the answer to give.
	Differs func(stored []byte) *problem.Problem
}

// A Decision says what becomes of a request. The zero Decision lets it go on.
type Decision struct {
	// End, if it has an Outcome, says that the Gate has dealt with the request.
	End Result
	// NoWait lets it go on, but not wait for a running copy.
	NoWait bool
	// Fingerprint, if set, is the one to claim the key under. The request must not differ from it.
	Fingerprint []byte
}
