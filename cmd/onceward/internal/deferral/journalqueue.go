package deferral

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/seal"
	"github.com/onceward/onceward/internal/tracing"
	"github.com/onceward/onceward/journal"
)

// A journalQueue is one replica's queue, on its own disk. An event's id is the client's
// key and a random part, so a call can have failed events beside a pending one.
type journalQueue struct {
	journal  *journal.Journal[[]byte]
	keys     seal.Ring
	deliver  deliverFunc
	tracer   tracing.Tracer // or nil
	renewals renewals

	index   index
	indexed chan struct{} // closed once the index has what the journal held at the start
	// posting keeps readers from a call while its new event is in the index and not yet
	// in the journal. They would take it for gone.
	posting  callLocks
	retrying callLocks
	reads    readLimit
}

func openJournal(ctx context.Context, g *onceward.Guard, c Config, deliver deliverFunc) (queue, error) {
	tracer := inside.SettingsOf(g).Tracer
	q := &journalQueue{
		keys: c.Keys, deliver: traced(tracer, deliver), tracer: tracer, renewals: renewals(c.Dir),
		indexed: make(chan struct{}), reads: make(readLimit, 4),
		index: index{byCall: map[Call][]*entry{}, failed: map[*entry]bool{}},
	}
	var err error
	q.journal, err = journal.Open(ctx, c.Dir, q.process, journal.Logger(g.Logger()), inside.IndexPending.(journal.Option),
		journal.Backoff(c.Backoff.First, c.Backoff.Cap), journal.MaxBacklog(c.MaxBacklog), journal.MaxEvent(maxEvent), journal.Timeout(attemptTimeout))
	if err != nil {
		return nil, err
	}
	if err := q.buildIndex(ctx, c.Dir); err != nil {
		return nil, errors.Join(err, q.journal.Close())
	}
	close(q.indexed)
	return q, nil
}

func (q *journalQueue) buildIndex(ctx context.Context, dir string) error {
	for e, err := range q.journal.List(ctx) {
		if err != nil {
			return err
		}
		// Going on would fail each such request, for what is most likely a missing key.
		r, err := decode(e.ID, e.Data, q.keys)
		if err != nil {
			return fmt.Errorf("the journal in %q has an event, %q, that cannot be read: %w", dir, e.ID, err)
		}
		q.index.add(e.ID, r)
		if e.State == journal.StateFailed {
			q.index.markFailed(r.Call, e.ID)
		}
	}
	return nil
}

func (q *journalQueue) process(ctx context.Context, data []byte) error {
	select {
	case <-q.indexed:
	case <-ctx.Done():
		return ctx.Err()
	}
	id := journal.AttemptFrom(ctx).ID
	r, err := decode(id, data, q.keys)
	if err != nil {
		return unreadable(err)
	}
	q.index.markRunning(r.Call, id)
	r.attempt = journal.AttemptFrom(ctx).Number
	renewed := q.renewals.get(id)
	if !renewed.IsZero() {
		r.accepted = renewed
	}
	err = q.deliver(ctx, r)
	if err == nil {
		q.index.remove(r.Call, id)
	} else if onceward.IsPermanent(err) {
		q.index.markFailed(r.Call, id)
	}
	if !renewed.IsZero() && (err == nil || onceward.IsPermanent(err)) {
		q.renewals.remove(id)
	}
	return forJournal(err)
}

func (q *journalQueue) add(ctx context.Context, clientKey string, r *request) (fingerprint []byte, added bool, err error) {
	defer q.posting.lock(r.Call)()
	events, err := q.eventsOf(ctx, r.Call)
	if err != nil {
		return nil, false, err
	}
	for _, e := range events {
		if e.state == pending || r.isDelivery() {
			return e.fingerprint, false, nil
		}
	}
	var origin tracing.Origin
	if q.tracer != nil {
		origin = q.tracer.Origin(ctx)
	}
	r = r.withOrigin(origin)
	id := clientKey + "~" + strings.ToLower(rand.Text()[:10])
	q.index.add(id, r) // first, since its delivery can end before Post returns
	if _, err := q.journal.Post(ctx, r.encode(id, q.keys), journal.ID(id), journal.NoWait()); err != nil {
		q.index.remove(r.Call, id)
		return nil, false, fromJournal(err)
	}
	return r.fingerprint, true, nil
}

func (q *journalQueue) find(ctx context.Context, c Call) ([]event, error) {
	defer q.posting.lock(c)()
	return q.eventsOf(ctx, c)
}

// eventsOf needs the call's lock. As it reads each event, a client is never told that
// a request is stored whose bytes are damaged or gone.
func (q *journalQueue) eventsOf(ctx context.Context, c Call) (events []event, err error) {
	for _, known := range q.index.of(c) {
		e, found, err := q.read(ctx, known.id)
		if err != nil {
			return nil, err
		}
		if !found {
			q.index.remove(c, known.id)
			continue
		}
		if e.state == pending { // files that were deleted can still be read, until a restart
			if err := q.journal.Ready(ctx); errors.Is(err, journal.ErrFolderLost) {
				return nil, err
			}
		}
		events = append(events, e.brief())
	}
	return events, nil
}

func (q *journalQueue) read(ctx context.Context, id string) (e event, found bool, err error) {
	leave, err := q.reads.enter(ctx)
	if err != nil {
		return event{}, false, err
	}
	defer leave()
	entries, err := inside.FindInJournal[journal.Entry](ctx, q.journal, id)
	if err != nil || len(entries) == 0 {
		return event{}, false, err
	}
	e = event{id: id, attempts: entries[0].Attempts, last: entries[0].Reason}
	if entries[0].State == journal.StateFailed {
		e.state, e.reason = failed, parseReason(entries[0].Reason)
	}
	e.request, err = decode(id, entries[0].Data, q.keys)
	return e, err == nil, err
}

func (q *journalQueue) get(ctx context.Context, id string) (event, error) {
	e, found, err := q.read(ctx, id)
	if err == nil && (!found || e.state != failed) {
		err = fmt.Errorf("%w: %q", ErrNotFailed, id)
	}
	return e, err
}

func (q *journalQueue) list(ctx context.Context, s state, keyPrefix string) iter.Seq2[event, error] {
	return func(yield func(event, error) bool) {
		for _, known := range q.index.candidates(s, keyPrefix) {
			switch e, found, err := q.read(ctx, known.id); {
			case err != nil:
				yield(event{}, err)
				return
			case !found && s == failed: // it is not being posted, so it is gone
				q.index.remove(known.call, known.id)
			case found && e.state == s && !yield(e, nil):
				return
			}
		}
	}
}

func (q *journalQueue) retry(ctx context.Context, ids []string, renew bool) error {
	if !renew {
		return fromJournal(q.journal.Retry(ctx, ids...))
	}
	return fromJournal(RetryInJournal(ctx, q.journal, string(q.renewals), ids...))
}

// discard leaves the index alone: the next review finds the events gone.
func (q *journalQueue) discard(ctx context.Context, ids []string) error {
	return fromJournal(q.journal.Discard(ctx, ids...))
}

func (q *journalQueue) backlog(context.Context) (Backlog, error) {
	s := q.journal.Stats()
	return Backlog{Pending: s.Pending, Failed: s.Failed, OldestPending: s.OldestPending, Bytes: s.Bytes}, nil
}

func (q *journalQueue) ready(ctx context.Context) error { return q.journal.Ready(ctx) }
func (q *journalQueue) close() error                    { return q.journal.Close() }

// fromJournal makes an error of the journal's match the queue's own for it.
func fromJournal(err error) error {
	switch {
	case errors.Is(err, journal.ErrTooLarge):
		return fmt.Errorf("%w: %w", errTooLarge, err)
	case errors.Is(err, journal.ErrFull):
		return fmt.Errorf("%w: %w", errFull, err)
	case errors.Is(err, journal.ErrNotFailed):
		return fmt.Errorf("%w: %w", ErrNotFailed, err)
	default:
		return err
	}
}
