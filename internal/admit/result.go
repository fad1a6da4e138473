package admit

import "github.com/onceward/onceward/internal/problem"

// An Outcome is the way in which the middleware was done with a request.
type Outcome int

// The outcomes. Zero is none.
const (
	Ran       Outcome = iota + 1 // the handler ran, and its response is stored
	Replayed                     // a stored response was sent
	Released                     // the handler ran, and its answer says that it did nothing
	InDoubt                      // the handler ran, and left the key in doubt
	Panicked                     // the handler panicked
	Refused                      // the answer is a problem of our own
	Nested                       // an outer layer of the middleware guards the request
	Unguarded                    // its body was read and had no key or id, and it was passed on
	Deferred                     // a Gate has stored the request for later
	Queued                       // a Gate has stored a webhook's delivery, and has answered for it
	Withheld                     // a Gate has stopped a request that has no client; it is not logged
)

var names = [...]string{
	Ran: "ran", Replayed: "replayed", Released: "released", InDoubt: "in-doubt", Panicked: "panicked",
	Refused: "refused", Nested: "nested", Unguarded: "unguarded", Deferred: "deferred", Queued: "queued", Withheld: "withheld",
}

// A Result is what became of a request.
type Result struct {
	Outcome Outcome
	// Status is that of the answer.
	Status int
	// Problem is why the request was Refused, or Withheld.
	Problem *problem.Problem
}

// Refusal returns the Result of a request that was answered with p.
func Refusal(p problem.Problem) Result { return Result{Refused, p.Status, &p} }

// RefusedAs reports whether the answer was a problem of the same type as p.
func (r Result) RefusedAs(p problem.Problem) bool {
	return r.Problem != nil && r.Problem.Type == p.Type
}

// String returns the word for the log.
func (r Result) String() string {
	if r.Problem != nil {
		return r.Problem.Name()
	}
	return names[r.Outcome]
}
