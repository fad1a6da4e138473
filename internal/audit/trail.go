package audit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward/internal/seal"
)

// concurrency is how many of a batch's entries are written at once, so that they share commits.
const concurrency = 16

const noOutcome = "onceward: the outcome of a change could not be added to the audit trail, where it reads as unknown"

// A Trail reads and writes the entries in one store. It is safe for concurrent use.
type Trail struct {
	Records Records
	// InOrder says that Records lists by key, as SQL stores do.
	InOrder bool
	Keys    seal.Ring // nil without encryption
	Log     *slog.Logger
	// NewRetention, if not nil, is set before a change, in the name of whoever makes that.
	NewRetention *time.Duration
	// Missed, if not nil, is told in place of Log of each change that was tried and has no entry.
	Missed func(Entry, error)
}

// Do writes e, makes the change, and adds its outcome, as [OutcomeOf] judges it, to the entry. It
// returns the change's error, or [ErrNotRecorded] without making it. A nil Trail only makes the change.
func (t *Trail) Do(ctx context.Context, e Entry, change func() error) error {
	return t.DoAll(ctx, []Entry{e}, func() []error { return []error{change()} })[0]
}

// DoAll is Do for one change to several subjects, with an entry and an error for each. change
// returns one error for each entry, or nil if all were done. It runs only if every entry was written,
// or if it frees room in a store that takes no more. Its entries are then written afterwards.
func (t *Trail) DoAll(ctx context.Context, entries []Entry, change func() []error) []error {
	errs := make([]error, len(entries))
	if t == nil {
		copy(errs, change())
		return errs
	}
	begun, err := t.begin(ctx, entries)
	late := mayBeFull(err) && !slices.ContainsFunc(entries, func(e Entry) bool { return !e.Action.freesRoom() })
	if err == nil || late {
		copy(errs, change())
	} else {
		for i := range errs {
			errs[i] = fmt.Errorf("%w: %w", ErrNotRecorded, err)
		}
	}
	// The outcome of a change that was made is worth writing even if the caller has gone.
	ctx = context.WithoutCancel(ctx)
	if late {
		t.catchUp(ctx, begun, errs)
		return errs
	}
	err = each(len(begun), func(i int) error { return t.finish(ctx, begun[i], errs[i]) })
	if err != nil {
		t.Log.WarnContext(ctx, noOutcome, "error", err)
	}
	return errs
}

// A draft is an entry that waits for its outcome.
type draft struct {
	entry   Entry
	ttl     time.Duration
	version uint64 // zero until it is stored
	indexed bool   // its subject's history has it
}

func newDraft(e Entry, ttl time.Duration) *draft {
	e.Time, e.Outcome, e.Error = time.Now(), Unknown, ""
	e.ID = newID(e.Time)
	return &draft{entry: e, ttl: ttl}
}

func (d *draft) conclude(result error) {
	d.entry.Outcome = OutcomeOf(result)
	if result != nil {
		d.entry.Error = result.Error()
	}
}

// begin returns a draft for each entry, unless the store cannot be read.
func (t *Trail) begin(ctx context.Context, entries []Entry) ([]*draft, error) {
	ttl, err := t.Retention(ctx)
	if errors.Is(err, errBadRetention) { // one bad record must not keep an outage from being cleared
		t.Log.WarnContext(ctx, "onceward: new audit entries are kept for ever", "error", err)
		ttl, err = 0, nil
	}
	if err != nil {
		return nil, err
	}
	if t.NewRetention != nil && len(entries) > 0 {
		ttl = *t.NewRetention
		err = t.SetRetention(ctx, entries[0], ttl)
	}
	drafts := make([]*draft, len(entries))
	for i, e := range entries {
		drafts[i] = newDraft(e, ttl)
	}
	if err != nil {
		return drafts, err
	}
	return drafts, each(len(drafts), func(i int) error { return t.write(ctx, drafts[i]) })
}

// write stores d as it now is, and puts it in its subject's history.
func (t *Trail) write(ctx context.Context, d *draft) error {
	version, err := t.put(ctx, d.version, d.entry, d.ttl)
	if err != nil {
		return writeError{err}
	}
	d.version = version
	if d.indexed {
		return nil
	}
	err = t.addToHistory(ctx, d.entry, d.ttl)
	if err != nil {
		return writeError{err}
	}
	d.indexed = true
	return nil
}

func (t *Trail) finish(ctx context.Context, d *draft, result error) error {
	if d.version == 0 {
		return nil
	}
	d.conclude(result)
	_, err := t.put(ctx, d.version, d.entry, d.ttl)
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
