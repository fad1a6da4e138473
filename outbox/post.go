package outbox

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/batch"
	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/internal/eventtable"
	"github.com/onceward/onceward/internal/inside"
)

// A PostOption configures one post.
type PostOption func(*posting)

type posting struct {
	eventtable.Event
	named, ordered bool
}

// ID gives the event an id of your own, of 1 to [onceward.MaxKey] bytes, in place of a unique
// one. While an event with that id is pending or failed, posting it again changes nothing.
// That includes one that is running, so an id names one event, and is no way to ask for another run.
func ID(id string) PostOption { return func(p *posting) { p.ID, p.named = id, true } }

// InOrder makes the events of one key, of 1 to [onceward.MaxKey] bytes, run one at a time.
// One that was committed before another was posted runs first, and posts in one transaction
// keep their order. One that is waiting or has failed holds up its own key, and no other.
func InOrder(key string) PostOption { return func(p *posting) { p.OrderKey, p.ordered = key, true } }

// After delays the event's first attempt until d has passed since it was posted.
func After(d time.Duration) PostOption { return func(p *posting) { p.Delay = d } }

// largestShared keeps a batch of posts well under MariaDB's default packet of 16 MiB.
const largestShared = 32 << 10

var (
	errOtherDatabase = errors.New("the running call's transaction is not on the pool of this outbox's store; " +
		"open the outbox on that call's Guard, or use PostTx if it is the same database")
	errNested = errors.New("the running call has no transaction, and is nested in one that has; " +
		"post with the outer call's context, so that the event commits with it")
	errOwnID = errors.New("that id is the running event's own, so the post would change nothing; give the next event another")
)

// Post stores an event, and returns its id. If ctx is that of a call under [onceward.InTx],
// the event is part of that call's transaction. Otherwise it has committed when Post returns,
// and once it is on its way, Post waits for the answer even if ctx ends.
//
// With an error, the event was not accepted, unless that matches [onceward.ErrInDoubt]: the
// database's answer was lost. The id then comes too, so you can post it again with [ID].
func (o *Outbox[E]) Post(ctx context.Context, event E, opts ...PostOption) (id string, err error) {
	return o.post(ctx, database.TxFrom(ctx), event, opts)
}

// PostTx is [Outbox.Post] in a transaction of your own, which must be on the outbox's database.
// The event exists if and only if tx commits. For a pgx.Tx, use pgxstore.PostTx.
func (o *Outbox[E]) PostTx(ctx context.Context, tx *sql.Tx, event E, opts ...PostOption) (id string, err error) {
	if tx == nil {
		return "", errors.New("outbox: the transaction is nil")
	}
	return o.post(ctx, database.SQLTx{Tx: tx}, event, opts)
}

func (o *Outbox[E]) post(ctx context.Context, tx database.Tx, event E, opts []PostOption) (string, error) {
	if o.closed.Load() {
		return "", ErrClosed
	}
	e, err := o.prepare(ctx, event, opts)
	if err != nil {
		return "", err
	}
	switch call := onceward.CallFrom(ctx); {
	case o.courier.isAttemptOf(ctx, e.ID):
		err = errOwnID
	case tx != nil:
		_, err = o.table.InsertIn(ctx, tx, e)
		o.courier.pace.lookSoon() // nothing tells of the commit
	case call != nil && call.Tx() != nil:
		err = o.insertInCall(ctx, call, e)
	case call != nil && inside.UnderTx(call):
		err = errNested
	case e.OrderKey == "" && e.Delay <= 0 && len(e.Data) <= largestShared && o.courier.reserve():
		err = o.insert(ctx, e.Claimed(o.settings.Lease))
		o.courier.unreserve()
	default:
		err = o.insert(ctx, e)
		o.courier.expect(e)
	}
	switch {
	case err == nil:
		return e.ID, nil
	case errors.Is(err, batch.ErrClosed):
		return "", ErrClosed
	case errors.Is(err, onceward.ErrInDoubt):
		return e.ID, fmt.Errorf("outbox: post to %q, which may have been accepted as %q: %w", o.name, e.ID, err)
	default:
		return "", fmt.Errorf("outbox: post to %q: %w", o.name, err)
	}
}

func (o *Outbox[E]) prepare(ctx context.Context, event E, opts []PostOption) (eventtable.Event, error) {
	var p posting
	for _, opt := range opts {
		opt(&p)
	}
	if !p.named {
		p.ID = o.idPrefix + strconv.FormatUint(o.lastID.Add(1), 10)
	}
	if err := cmp.Or(checkKey("id", p.ID, true), checkKey("order key", p.OrderKey, p.ordered)); err != nil {
		return eventtable.Event{}, err
	}
	payload, err := o.encode(event)
	p.Data = o.pack("data", p.ID, payload, o.originOf(ctx))
	return p.Event, err
}

// checkKey refuses an empty key too: it would merge different events, or drop their order unseen.
func checkKey(what, key string, given bool) error {
	if given && (key == "" || len(key) > onceward.MaxKey) {
		return fmt.Errorf("%w: the event's %s has %d bytes, and needs 1 to %d", onceward.ErrInvalidKey, what, len(key), onceward.MaxKey)
	}
	return nil
}

func (o *Outbox[E]) encode(event E) ([]byte, error) {
	payload, err := o.events.Encode(event)
	switch {
	case err != nil:
		return nil, fmt.Errorf("outbox: the event does not encode: %w", err)
	case len(payload) > o.maxEvent:
		return nil, fmt.Errorf("%w: it has %d bytes, and MaxEvent is %d", ErrTooLarge, len(payload), o.maxEvent)
	case o.events.Certain(payload):
		return payload, nil
	}
	decoded, err := o.events.Decode(payload)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrLossy, err)
	}
	if err := o.events.Compare(event, decoded); err != nil && !o.allowLossy {
		return nil, fmt.Errorf("%w: %w; give it a type that holds it, or use AllowLossy", ErrLossy, err)
	}
	return payload, nil
}

func (o *Outbox[E]) insertInCall(ctx context.Context, call *onceward.Call, e eventtable.Event) error {
	tx, err := o.join(call)
	if err != nil {
		return err
	}
	if _, err := o.table.InsertIn(ctx, tx, e); err != nil {
		return err
	}
	e.Data = nil
	context.AfterFunc(call.Context(), func() { o.courier.expect(e) }) // that context ends with the commit
	return nil
}

func (s *storage) join(call *onceward.Call) (database.Tx, error) {
	if joinable, ok := call.Tx().(database.Joinable); ok {
		if tx, pool := joinable.Join(); pool == s.db.Pool() {
			return tx, nil
		}
	}
	return nil, errOtherDatabase
}

var errGoAlone = errors.New("its batch had no effect")

// insert commits an event, with others if it can. Its error is marked InDoubt or NotDone.
func (o *Outbox[E]) insert(caller context.Context, e eventtable.Event) error {
	if err := caller.Err(); err != nil {
		return onceward.NotDone(err)
	}
	ctx, cancel := o.limit(context.WithoutCancel(caller))
	defer cancel()
	err := errGoAlone
	if len(e.Data) <= largestShared {
		err = o.posts.Do(ctx, e)
	}
	for again := errors.Is(err, errGoAlone); again; {
		err = o.commit(ctx, e)
		again = errors.Is(err, database.ErrLocked) && cmp.Or(ctx.Err(), caller.Err()) == nil // a transaction that posted this id is open
	}
	if errors.Is(err, database.ErrUnapplied) || errors.Is(err, batch.ErrNotSent) {
		return onceward.NotDone(err)
	}
	return onceward.InDoubt(err)
}

// insertTogether sends each event on alone after a refusal, so that one that cannot go in fails no other.
func (o *Outbox[E]) insertTogether(ctx context.Context, events []eventtable.Event, errs []error) {
	err := o.commit(ctx, events...)
	if errors.Is(err, database.ErrUnapplied) {
		err = errGoAlone
	}
	for i := range errs {
		errs[i] = err
	}
}

func (o *Outbox[E]) commit(ctx context.Context, events ...eventtable.Event) error {
	sent := time.Now()
	claims, err := o.table.Insert(ctx, events...)
	if len(claims) > 0 {
		o.courier.adopt(claims, sent)
	}
	return err
}
