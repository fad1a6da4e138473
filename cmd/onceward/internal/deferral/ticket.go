package deferral

import (
	"context"
	"errors"
	"slices"

	"github.com/onceward/onceward/journal"
)

// A ticket stands for the pending events of one call: one, unless a failed one is retried.
// Queue.mu owns all but its fingerprint.
type ticket struct {
	fingerprint []byte
	events      []string      // their ids
	posting     chan struct{} // closed once Post has returned; nil from then on
}

// hold is called under mu.
func (q *Queue) hold(c Call, id string, fingerprint []byte) *ticket {
	t := q.pending[c]
	if t == nil {
		t = &ticket{fingerprint: fingerprint}
		q.pending[c] = t
	}
	t.events = append(t.events, id)
	return t
}

// release is called under mu. A ticket lasts while its event is being posted.
func (q *Queue) release(c Call, id string) {
	t := q.pending[c]
	if t == nil {
		return
	}
	t.events = slices.DeleteFunc(t.events, func(other string) bool { return other == id })
	if len(t.events) == 0 && t.posting == nil {
		delete(q.pending, c)
	}
}

// await is called under mu, and lets go of it while the call is being posted.
func (q *Queue) await(c Call) *ticket {
	for {
		t := q.pending[c]
		if t == nil || t.posting == nil {
			return t
		}
		posting := t.posting
		q.mu.Unlock()
		<-posting
		q.mu.Lock()
	}
}

// onDisk returns the ticket of a call that is pending, or nil. It reads the request
// back, so that a client is never told that one is stored whose bytes are damaged or gone.
func (q *Queue) onDisk(ctx context.Context, c Call) (*ticket, error) {
	for {
		q.mu.Lock()
		t := q.await(c)
		if t == nil {
			q.mu.Unlock()
			return nil, nil
		}
		id := t.events[0]
		q.mu.Unlock()

		if err := q.journal.Ready(ctx); errors.Is(err, journal.ErrFolderLost) {
			return nil, err
		}
		if found, err := q.readBack(ctx, id); found || err != nil {
			return t, err
		}
		q.mu.Lock()
		q.release(c, id)
		q.mu.Unlock()
	}
}

// maxReadBacks bounds the memory that retries cost: a small one can have the key of a large request.
const maxReadBacks = 4

func (q *Queue) readBack(ctx context.Context, id string) (found bool, err error) {
	q.readBacks <- struct{}{}
	defer func() { <-q.readBacks }()
	entries, err := q.journal.Find(ctx, id)
	return len(entries) > 0, err
}

// post journals a request and returns its ticket, or that of a copy which came first.
func (q *Queue) post(ctx context.Context, id string, r *request) (*ticket, error) {
	q.mu.Lock()
	if t := q.await(r.Call); t != nil {
		q.mu.Unlock()
		return t, nil
	}
	t := q.hold(r.Call, id, r.fingerprint)
	t.posting = make(chan struct{})
	q.mu.Unlock()

	_, err := q.journal.Post(context.WithoutCancel(ctx), r.encode(id, q.Keys), journal.ID(id), journal.NoWait())

	q.mu.Lock()
	defer q.mu.Unlock()
	close(t.posting)
	t.posting = nil
	if err != nil || len(t.events) == 0 { // it is refused, or delivered already
		q.release(r.Call, id)
	}
	if err != nil {
		q.turnedAway.Add(1)
		return nil, err
	}
	q.accepted.Add(1)
	return t, nil
}
