package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"time"

	"github.com/onceward/onceward/journal/internal/segment"
	"github.com/onceward/onceward/journal/internal/wal"
)

// An Entry describes an event that is pending or failed.
type Entry struct {
	ID       string
	State    State
	Posted   time.Time
	Attempts int
	// Reason says why it failed, in up to 256 bytes. A pending event has none, except in the journal
	// of the onceward proxy, which keeps a note on the last attempt.
	Reason string
	// Data is the encoded event.
	Data []byte
}

// Stats are counts of one moment.
type Stats struct {
	Pending, Failed int
	// OldestPending is the age of the oldest pending event, or zero.
	OldestPending time.Duration
	// Bytes is what counts towards [MaxBacklog], and DiskBytes what all records take.
	Bytes, DiskBytes int64
}

// Damage is a stretch of a file that was durable, and can no longer be read. Any
// event in it is not delivered.
type Damage struct {
	File           string
	Offset, Length int64
	// Copy names the file that its bytes are kept in, if one has been made.
	Copy string
}

func (c *config) reportDamage(file string, span segment.Span, copied string) {
	if c.onDamage != nil {
		err := c.guarded(func() error {
			c.onDamage(Damage{File: file, Offset: span.Offset, Length: span.Length, Copy: copied})
			return nil
		})
		if err == nil {
			return
		}
	}
	c.report(slog.LevelError, "a file is damaged, and any event in this part of it is lost",
		"file", file, "offset", span.Offset, "length", span.Length, "copy", copied)
}

// Stats returns the journal's counts.
func (j *Journal[E]) Stats() Stats { return stats(j.log) }

// List yields the pending and failed events, roughly oldest first.
func (j *Journal[E]) List(ctx context.Context) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		if j.life.Err() != nil {
			yield(Entry{}, ErrClosed)
			return
		}
		list(ctx, j.log)(yield)
	}
}

// A Snapshot is a journal as it was read. Close it after use.
type Snapshot struct{ log *wal.Log }

// Inspect reads and checks every record in dir, and changes nothing. It works
// beside a running writer, whose newest marks it may not see yet.
func Inspect(ctx context.Context, dir string, opts ...ReadOption) (*Snapshot, error) {
	c := newConfig(dir)
	for _, opt := range opts {
		opt(c)
	}
	c.files.Damaged = c.reportDamage
	s, err := new(Snapshot), c.check()
	if err == nil {
		s.log, err = wal.Inspect(ctx, c.files)
	}
	if err != nil {
		return nil, fmt.Errorf("journal: read %q: %w", dir, err)
	}
	return s, nil
}

// Stats returns the snapshot's counts.
func (s *Snapshot) Stats() Stats { return stats(s.log) }

// List yields the pending and failed events, roughly oldest first.
func (s *Snapshot) List(ctx context.Context) iter.Seq2[Entry, error] { return list(ctx, s.log) }

// Close closes the files.
func (s *Snapshot) Close() error { return s.log.Close() }

func stats(log *wal.Log) Stats {
	s := log.Stats()
	counts := Stats{Pending: s.Pending, Failed: s.Failed, Bytes: s.Bytes, DiskBytes: s.DiskBytes}
	if s.Pending > 0 {
		counts.OldestPending = max(time.Since(s.Oldest), 0)
	}
	return counts
}

func list(ctx context.Context, log *wal.Log) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) { describeAll(ctx, log, log.Entries())(yield) }
}

// describeAll passes over the events that are gone, and stops after an error.
func describeAll(ctx context.Context, log *wal.Log, entries []*wal.Entry) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for _, e := range entries {
			switch entry, err := describe(ctx, log, e); {
			case errors.Is(err, wal.ErrGone):
			case err != nil:
				yield(Entry{}, fmt.Errorf("journal: %w", err))
				return
			case !yield(entry, nil):
				return
			}
		}
	}
}

func describe(ctx context.Context, log *wal.Log, e *wal.Entry) (Entry, error) {
	status := log.Status(e)
	event, err := log.Read(e)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return Entry{}, err
	}
	entry := Entry{
		ID: event.ID, State: StatePending, Posted: time.Unix(0, event.Posted),
		Attempts: int(status.Attempts), Reason: status.Reason, Data: event.Payload,
	}
	if status.State == segment.Failed {
		entry.State = StateFailed
	}
	return entry, nil
}
