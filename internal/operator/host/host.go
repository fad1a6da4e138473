// Package host joins a console to the program that serves it, which knows more than a Guard does.
// Package console fills in the functions; their arguments are that package's types.
package host

import (
	"time"

	"github.com/onceward/onceward/internal/operator/queue"
)

// DeferredPrefix starts the name of each outbox in which a proxy keeps requests. A console never
// retries or discards their events as those of a plain outbox, which would bypass the proxy's rules.
const DeferredPrefix = "deferred:"

// Hooks are what the program adds. Each can be left out.
type Hooks struct {
	// Queues returns those of the moment, without waiting. If it is set, outboxes
	// with DeferredPrefix are not listed; otherwise they are, and cannot be changed.
	Queues func() []queue.Named
	// Calls returns the chart's samples, without waiting.
	Calls func() Calls
	// AsksForToken says that console.Authorize checks a bearer token, so the page asks for one.
	AsksForToken bool
}

// Counts are of the calls that ran, were replayed and were refused.
type Counts = [3]int64

// Calls are what the chart shows.
type Calls struct {
	Step time.Duration
	// Samples is the most that History holds.
	Samples int
	// History has the counts of each step, oldest first.
	History []Counts
	Totals  Counts
}

// Option returns a console.Option.
var Option func(Hooks) any

// InDoubt returns a *console.Console's count of the keys in doubt, within about a second.
// It reports false while there is no count, or the store is down.
var InDoubt func(console any) (count int, known bool)
