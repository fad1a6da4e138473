package onceward

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"time"
)

// Get describes a key. One that is unknown has [StateAbsent], and no error.
func (g *Guard) Get(ctx context.Context, name, key string) (Entry, error) {
	i := id{name, key}
	if err := i.check(); err != nil {
		return Entry{}, err
	}
	rec, err := g.store.get(ctx, i)
	if err != nil {
		return Entry{}, storeFault(err)
	}
	rec.Name, rec.Key = name, key
	e := g.newEntry(rec)
	if e.State == StateDamaged {
		return e, e.Err
	}
	return e, nil
}

// List yields the keys that match q, in no set order, and stops after an error.
// A damaged record is yielded with [StateDamaged]. On some stores, a key can be
// yielded twice.
func (g *Guard) List(ctx context.Context, q Query) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for cursor := ""; ; {
			page, next, err := g.listPage(ctx, q, cursor)
			if err != nil {
				yield(Entry{}, err)
				return
			}
			for _, e := range page {
				if e.State != StateAbsent && !yield(e, nil) {
					return
				}
			}
			cursor = next
			if cursor == "" {
				return
			}
		}
	}
}

func (g *Guard) listPage(ctx context.Context, q Query, cursor string) (page []Entry, next string, err error) {
	records, next, err := g.store.list(ctx, q, cursor)
	if err != nil {
		return nil, "", storeFault(err)
	}
	page = make([]Entry, 0, len(records))
	for _, rec := range records {
		if !q.WholeKey || rec.Key == q.KeyPrefix {
			page = append(page, g.newEntry(rec))
		}
	}
	return page, next, nil
}

// Forget removes the record that e describes, so that its key can run again. It
// returns [ErrInProgress] for a running call, and [ErrChanged] if the key has
// moved on since e was read. A key that is already absent is no error.
func (g *Guard) Forget(ctx context.Context, e Entry) error {
	i := id{e.Name, e.Key}
	switch e.State {
	case StateAbsent:
		return nil
	case StateRunning:
		return i.refuse(ErrInProgress, e.Age, nil)
	default:
	}
	deleted, err := g.store.delete(ctx, i, e.Version)
	if err != nil {
		return storeFault(err)
	}
	if deleted {
		g.emit(ctx, time.Time{}, i.event(KindForgotten, e.Attempt, nil))
		return nil
	}
	now, err := g.Get(ctx, e.Name, e.Key)
	if err == nil && now.State != StateAbsent {
		err = i.changed(now.State)
	}
	return err
}

// Resolve clears the doubt that e describes. It returns [ErrChanged] if the key
// has moved on since e was read, so a late or repeated command cannot touch a
// later run. A result gets the TTL of the call in doubt, and must be [Encoded]
// unless [Entry.JSON] is set.
func (g *Guard) Resolve(ctx context.Context, e Entry, v Verdict) error {
	if e.State != StateInDoubt {
		return fmt.Errorf("onceward: %q key %q is %s, and only a key in doubt can be resolved", e.Name, e.Key, e.State)
	}
	return g.decide(ctx, e, v, false)
}

// Correct replaces the verdict [Happened] that e describes, as when its result
// was mistyped. It is otherwise like [Guard.Resolve], and the TTL starts again. An
// outcome that the work itself gave cannot be corrected.
func (g *Guard) Correct(ctx context.Context, e Entry, v Verdict) error {
	if e.State != StateDone || !e.Resolved {
		return fmt.Errorf("onceward: %q key %q is %s, and holds no verdict to correct: only a key that was resolved as having happened does",
			e.Name, e.Key, e.State)
	}
	return g.decide(ctx, e, v, false)
}

// decide writes a verdict over the record that e describes. Only with overrule can that be the work's own outcome.
func (g *Guard) decide(ctx context.Context, e Entry, v Verdict, overrule bool) error {
	i := id{e.Name, e.Key}
	if !v.known {
		return errors.New("onceward: the verdict must be Happened or DidNotHappen")
	}
	end := envelope{kind: kindReleased}
	if v.happened {
		var err error
		if end, err = v.outcome(e.encoder()); err != nil {
			return fmt.Errorf("onceward: %w", err)
		}
	}

	stored, err := g.store.get(ctx, i)
	if err != nil {
		return storeFault(err)
	}
	old, state, _ := inspect(stored)
	if stored.Version != e.Version || state != e.State || (state == StateDone && old.flags&flagResolved == 0 && !overrule) {
		return i.changed(state)
	}
	if state == StateDone {
		old.ttl = stored.TTL
	}
	end.attempt, end.elapsed = old.attempt, old.elapsed+stored.Age
	end.flags, end.fingerprint, end.note = old.flags&flagJSON|flagResolved, old.fingerprint, old.note
	if err := g.replace(ctx, e.Version, g.newRecord(i, &end, &settings{ttl: old.ttl})); err != nil {
		return err
	}
	g.emit(ctx, time.Time{}, i.event(KindResolved, e.Attempt, nil))
	return nil
}

// encoder returns what encodes the result of a verdict on e.
func (e Entry) encoder() func(any) ([]byte, error) {
	if e.JSON {
		return json.Marshal
	}
	return refuseToEncode
}

// replace returns ErrChanged unless the stored record has the old version.
func (g *Guard) replace(ctx context.Context, old uint64, rec Record) error {
	stored, err := g.store.swap(ctx, old, rec)
	if err != nil {
		return storeFault(err)
	}
	if stored.Version != rec.Version {
		_, state, _ := inspect(stored)
		return id{rec.Name, rec.Key}.changed(state)
	}
	return nil
}

func (i id) changed(now State) error {
	return fmt.Errorf("%w: %q key %q was written since it was read, and is now %s", ErrChanged, i.name, i.key, now)
}

func storeFault(err error) error { return fmt.Errorf("%w: %w", ErrUnavailable, err) }
