package deferral

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/seal"
	"github.com/onceward/onceward/internal/wire"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/outbox"
)

// ErrNoSQL means that there is no journal, and that the store cannot hold an outbox.
var ErrNoSQL = outbox.ErrNoSQL

// An outboxQueue is the queue that all replicas of an API share, in the Guard's store.
// An event's id follows from its call, so the database lets a call have only one.
type outboxQueue struct {
	guard    *onceward.Guard
	box      *outbox.Outbox[[]byte]
	deliver  deliverFunc
	tally    *tally
	reads    readLimit
	patience time.Duration // with the store, waiting for a turn included
	ageLimit func(*request) time.Duration
}

// outboxReads is as many as are delivered at once. Each keyed request makes one, which takes a round trip.
const outboxReads = 16

// The names of the outboxes and the ids of their events are stored, and must not change.
const boxPrefix = "deferred:"

func boxName(api string) string {
	if name := boxPrefix + api; len(name) <= onceward.MaxName {
		return name
	}
	return boxPrefix + digest(api, "")
}

// eventID starts with the client's key, so that an operator can tell it.
func eventID(c Call) string {
	key, _ := oncehttp.SplitKey(c.Key)
	return strings.ToValidUTF8(key[:min(len(key), 64)], "") + "~" + digest(c.Name, c.Key)
}

func digest(name, key string) string {
	sum := sha256.Sum256(append(wire.AppendString(nil, name), key...))
	return hex.EncodeToString(sum[:16])
}

func openOutbox(ctx context.Context, g *onceward.Guard, c Config, deliver deliverFunc, ageLimit func(*request) time.Duration) (_ queue, err error) {
	name := boxName(c.Name)
	if err := checkKeys(ctx, g, name); err != nil {
		return nil, err
	}
	q := &outboxQueue{guard: g, deliver: deliver, reads: make(readLimit, outboxReads), patience: inside.SettingsOf(g).StoreTimeout, ageLimit: ageLimit}
	q.box, err = outbox.Open(ctx, g, name, q.process,
		outbox.Backoff(c.Backoff.First, c.Backoff.Cap), outbox.MaxEvent(maxEvent), outbox.Timeout(attemptTimeout))
	if err != nil {
		return nil, err
	}
	q.tally = newTally(c.MaxBacklog, func(ctx context.Context) (Backlog, error) {
		s, err := q.box.Stats(ctx)
		return Backlog{Pending: s.Pending, Failed: s.Failed, OldestPending: s.OldestPending, Bytes: s.Bytes}, fromOutbox(err)
	})
	return q, nil
}

// checkKeys looks at the oldest pending request. A replica that lacks its key would fail all that are like it.
func checkKeys(ctx context.Context, g *onceward.Guard, name string) error {
	box, err := outbox.Open[[]byte](ctx, g, name, nil, outbox.Paused())
	if err != nil {
		return err
	}
	defer func() { _ = box.Close() }() // it has started nothing
	for e, err := range box.List(ctx, outbox.StatePending) {
		if errors.Is(e.Err, seal.ErrNoKey) {
			return fmt.Errorf("the store has a deferred request, %q, that cannot be read: %w", e.ID, e.Err)
		}
		return err
	}
	return nil
}

func (q *outboxQueue) process(ctx context.Context, data []byte) error {
	id := outbox.AttemptFrom(ctx).ID
	r, err := decode(id, data, nil)
	if err != nil {
		return unreadable(err)
	}
	r.attempt = outbox.AttemptFrom(ctx).Number
	if limit := q.ageLimit(r); limit > 0 && time.Since(r.accepted) > limit/2 { // well before its age matters
		entry, err := q.box.Get(ctx, id)
		if err != nil {
			return err
		}
		if entry.Posted.After(r.accepted) { // it may have been renewed
			r.accepted = entry.Posted
		}
	}
	return q.deliver(ctx, r)
}

// A post does not say whether its id was taken, so add reads what is there afterwards.
func (q *outboxQueue) add(ctx context.Context, _ string, r *request) (fingerprint []byte, added bool, err error) {
	id := eventID(r.Call)
	data := r.encode(id, nil)
	if err := q.post(ctx, id, data); err != nil {
		return nil, false, err
	}
	if r.isDelivery() { // a rival that came first is as good
		return nil, true, nil
	}
	entry, found, err := q.read(ctx, id)
	if err != nil {
		return nil, false, fromOutbox(err)
	}
	if !found { // it has been delivered already, and was either r or a rival
		record, err := q.guard.Get(ctx, r.Name, r.Key)
		if err == nil && record.State != onceward.StateDone {
			err = errKeyTaken // by one that was discarded just now
		}
		return record.Fingerprint, err == nil && bytes.Equal(record.Fingerprint, r.fingerprint), err
	}
	e, err := eventOf(entry)
	switch {
	case err != nil:
		return nil, false, err
	case bytes.Equal(entry.Data, data):
		return r.fingerprint, true, nil
	case e.state == failed:
		return nil, false, errKeyTaken
	default:
		return e.fingerprint, false, nil
	}
}

// packing is more than the outbox adds to an event, with encryption.
const packing = 64

func (q *outboxQueue) post(ctx context.Context, id string, data []byte) error {
	counting, cancel := context.WithTimeout(ctx, q.patience)
	defer cancel()
	written, err := q.tally.reserve(counting, int64(len(data)+packing))
	if err != nil {
		return err
	}
	defer written()
	_, err = q.box.Post(ctx, data, outbox.ID(id))
	return fromOutbox(err)
}

func (q *outboxQueue) read(ctx context.Context, id string) (entry outbox.Entry, found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, q.patience)
	defer cancel()
	leave, err := q.reads.enter(ctx)
	if err != nil {
		return entry, false, err
	}
	defer leave()
	entry, err = q.box.Get(ctx, id)
	return entry, err == nil && entry.State != outbox.StateAbsent, err
}

// eventOf returns an event that can be listed and discarded, even with an error.
func eventOf(entry outbox.Entry) (e event, err error) {
	e = event{id: entry.ID, attempts: entry.Attempts, last: entry.Reason, next: entry.Due}
	if entry.State == outbox.StateFailed {
		e.state, e.reason = failed, parseReason(entry.Reason)
	}
	if err = entry.Err; err == nil {
		e.request, err = decode(entry.ID, entry.Data, nil)
	}
	if err != nil {
		e.request, e.reason = &request{Call: Call{Key: entry.ID}, accepted: entry.Posted}, Reason{Unreadable, err.Error()}
	}
	return e, err
}

// find fails for an event that cannot be read, since that may be in doubt.
func (q *outboxQueue) find(ctx context.Context, c Call) ([]event, error) {
	id := eventID(c)
	entry, found, err := q.read(ctx, id)
	if err != nil || !found {
		return nil, fromOutbox(err)
	}
	e, err := eventOf(entry)
	if err != nil {
		return nil, fmt.Errorf("request %q: %w", id, err)
	}
	return []event{e.brief()}, nil
}

func (q *outboxQueue) get(ctx context.Context, id string) (event, error) {
	entry, found, err := q.read(ctx, id)
	if err != nil {
		return event{}, fromOutbox(err)
	}
	if !found || entry.State != outbox.StateFailed {
		return event{}, fmt.Errorf("%w: %q", ErrNotFailed, id)
	}
	e, _ := eventOf(entry) // its reason has the error
	return e, nil
}

func (q *outboxQueue) list(ctx context.Context, s state, keyPrefix string) iter.Seq2[event, error] {
	wanted := outbox.StatePending
	if s == failed {
		wanted = outbox.StateFailed
	}
	return func(yield func(event, error) bool) {
		for entry, err := range q.box.List(ctx, wanted) {
			if err != nil {
				yield(event{}, fromOutbox(err))
				return
			}
			e, _ := eventOf(entry) // its reason has the error
			if strings.HasPrefix(e.Key, keyPrefix) && !yield(e, nil) {
				return
			}
		}
	}
}

func (q *outboxQueue) retry(ctx context.Context, ids []string, renew bool) error {
	defer q.tally.expire()
	if renew {
		return fromOutbox(RetryInOutbox(q.box, ctx, ids...))
	}
	return fromOutbox(q.box.Retry(ctx, ids...))
}

func (q *outboxQueue) discard(ctx context.Context, ids []string) error {
	defer q.tally.expire()
	return fromOutbox(q.box.Discard(ctx, ids...))
}

func (q *outboxQueue) backlog(ctx context.Context) (Backlog, error) {
	ctx, cancel := context.WithTimeout(ctx, q.patience)
	defer cancel()
	return q.tally.read(ctx)
}

// ready has nothing to add to the store's own readiness.
func (*outboxQueue) ready(context.Context) error { return nil }

func (q *outboxQueue) close() error {
	q.tally.close()
	return q.box.Close()
}

// fromOutbox makes an error of the outbox's match the queue's own for it.
func fromOutbox(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, outbox.ErrTooLarge):
		return fmt.Errorf("%w: %w", errTooLarge, err)
	case errors.Is(err, outbox.ErrNotFailed):
		return fmt.Errorf("%w: %w", ErrNotFailed, err)
	default:
		return fmt.Errorf("%w: %w", onceward.ErrUnavailable, err)
	}
}
