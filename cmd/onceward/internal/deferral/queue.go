package deferral

import (
	"context"
	"errors"
	"iter"
	"time"
)

// A queue keeps requests until they are done. It is opened with a deliverFunc, which
// it calls at least once for each. It knows nothing of HTTP.
type queue interface {
	// add makes r durable, unless its call has a pending event, or for a delivery, any. It returns
	// the fingerprint of the one that the queue has taken, and whether that is r.
	add(ctx context.Context, clientKey string, r *request) (fingerprint []byte, added bool, err error)
	// find returns the unfinished events of a call, in brief.
	find(ctx context.Context, c Call) ([]event, error)
	// get returns a failed event, or ErrNotFailed.
	get(ctx context.Context, id string) (event, error)
	// list yields the events in one state whose key starts with keyPrefix, roughly
	// oldest first. It stops after an error.
	list(ctx context.Context, s state, keyPrefix string) iter.Seq2[event, error]
	// retry makes failed events pending. With renew, their age counts from now.
	retry(ctx context.Context, ids []string, renew bool) error
	// discard deletes failed events.
	discard(ctx context.Context, ids []string) error
	// pinned returns the queue as an operator uses it.
	pinned() pinned
	// backlog returns the last counts that it knows, even with an error.
	backlog(ctx context.Context) (Backlog, error)
	// ready returns nil unless something that only the queue needs is broken.
	ready(ctx context.Context) error
	// close cancels the calls of the deliverFunc, and waits for them.
	close() error
}

// A deliverFunc returns nil if the request is done, and a permanent error to have it
// kept as failed. After any other error, it is called again later.
type deliverFunc func(context.Context, *request) error

// What every queue is opened with. The middleware has the real limits, of the size of
// a request and of the time for its answer.
const (
	maxEvent       = 256 << 20
	attemptTimeout = 24 * time.Hour
)

var (
	// ErrNotFailed means that no failed request has the given id.
	ErrNotFailed = errors.New("no such failed request")

	errFull     = errors.New("the queue is full")
	errTooLarge = errors.New("the request is larger than the whole queue may be")
	errKeyTaken = errors.New("a failed request has the call's only place in the queue")
)

type state int

const (
	pending state = iota
	failed
)

// An event is a request as a queue holds it.
type event struct {
	*request
	id     string
	state  state
	reason Reason // if it has failed

	attempts int
	last     string    // why the last attempt failed, if it is pending
	next     time.Time // or zero
}

// brief returns e with no more of its request than the call, the fingerprint and whether it was verified.
func (e event) brief() event {
	e.request = &request{Call: e.Call, fingerprint: e.fingerprint, verified: e.verified}
	return e
}

// A readLimit bounds the memory that retries cost: a small one can have the key of a large request.
type readLimit chan struct{}

// enter waits for a turn. A store that hangs must not keep a long line of requests waiting.
func (l readLimit) enter(ctx context.Context) (leave func(), err error) {
	select {
	case l <- struct{}{}:
		return func() { <-l }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// A Backlog is what a queue holds at one moment.
type Backlog struct {
	Pending, Failed int
	// OldestPending is the age of the oldest pending request, or zero.
	OldestPending time.Duration
	// Bytes is what counts towards MaxBacklog.
	Bytes int64
}
