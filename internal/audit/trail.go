package audit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward/internal/seal"
)

// concurrency is how many of a batch's entries are written at once, so that they share commits.
const concurrency = 16

// A Trail reads and writes the entries in one store. It is safe for concurrent use.
type Trail struct {
	Records Records
	// InOrder says that Records lists by key, as SQL stores do.
	InOrder bool
	Keys    seal.Ring // nil without encryption
	Log     *slog.Logger
	// Retention, if not nil, replaces the one that the store remembers. Zero is for ever.
	Retention *time.Duration
}

// Do writes e, makes the change, and adds its outcome, as [OutcomeOf] judges it, to the entry. It
// returns the change's error, or [ErrNotRecorded] without making it. A nil Trail only makes the change.
func (t *Trail) Do(ctx context.Context, e Entry, change func() error) error {
	return t.DoAll(ctx, []Entry{e}, func() []error { return []error{change()} })[0]
}

// DoAll is Do for one change to several subjects, with an entry and an error for each. change
// returns one error for each entry, or nil if all were done. It runs only if every entry was written.
func (t *Trail) DoAll(ctx context.Context, entries []Entry, change func() []error) []error {
	errs := make([]error, len(entries))
	if t == nil {
		copy(errs, change())
		return errs
	}
	begun, err := t.begin(ctx, entries)
	if err == nil {
		copy(errs, change())
	} else {
		for i := range errs {
			errs[i] = fmt.Errorf("%w: %w", ErrNotRecorded, err)
		}
	}
	// The outcome of a change that was made is worth writing even if the caller has gone.
	ctx = context.WithoutCancel(ctx)
	err = each(len(begun), func(i int) error { return t.finish(ctx, begun[i], errs[i]) })
	if err != nil {
		t.Log.WarnContext(ctx, "onceward: the outcome of a change could not be added to the audit trail, where it reads as unknown", "error", err)
	}
	return errs
}

// A written entry waits for its outcome. Its version is zero if the write failed.
type written struct {
	entry   Entry
	version uint64
	ttl     time.Duration
}

func (t *Trail) begin(ctx context.Context, entries []Entry) ([]written, error) {
	ttl, err := t.KeepRetention(ctx)
	if errors.Is(err, errBadRetention) { // one bad record must not keep an outage from being cleared
		t.Log.WarnContext(ctx, "onceward: new audit entries are kept for ever", "error", err)
		ttl, err = 0, nil
	}
	if err != nil {
		return nil, err
	}
	begun := make([]written, len(entries))
	return begun, each(len(entries), func(i int) error {
		e := entries[i]
		e.Time, e.Outcome, e.Error = time.Now(), Unknown, ""
		e.ID = newID(e.Time)
		version, err := t.put(ctx, 0, e, ttl)
		if err != nil {
			return err
		}
		begun[i] = written{e, version, ttl}
		return t.addToHistory(ctx, e, ttl)
	})
}

func (t *Trail) finish(ctx context.Context, w written, result error) error {
	if w.version == 0 {
		return nil
	}
	w.entry.Outcome = OutcomeOf(result)
	if result != nil {
		w.entry.Error = result.Error()
	}
	_, err := t.put(ctx, w.version, w.entry, w.ttl)
	return err
}

func (t *Trail) put(ctx context.Context, old uint64, e Entry, ttl time.Duration) (version uint64, err error) {
	rec := Record{Key: entryPrefix + e.ID, Version: newVersion(), Data: e.encode(t.Keys), TTL: ttl}
	stored, err := t.Records.Swap(ctx, old, rec)
	if err == nil && stored.Version != rec.Version {
		err = fmt.Errorf("entry %s has expired, or was written by another", e.ID)
	}
	return rec.Version, err
}

func newVersion() uint64 { return max(rand.Uint64(), 1) }

// each calls fn for 0 to n-1, several at once, and starts no more after the first error.
func each(n int, fn func(i int) error) error {
	if n == 1 {
		return fn(0)
	}
	var (
		wg     sync.WaitGroup
		next   atomic.Int64
		failed atomic.Pointer[error]
	)
	for range min(n, concurrency) {
		wg.Go(func() {
			for i := int(next.Add(1)) - 1; i < n && failed.Load() == nil; i = int(next.Add(1)) - 1 {
				if err := fn(i); err != nil {
					failed.CompareAndSwap(nil, &err)
				}
			}
		})
	}
	wg.Wait()
	if err := failed.Load(); err != nil {
		return *err
	}
	return nil
}
