package wal

import (
	"context"
	"time"

	"github.com/onceward/onceward/journal/internal/segment"
)

// An Entry is all that memory holds of an unfinished event. There may be
// millions, so it is kept to 48 bytes. Log.mu owns all but Due.
type Entry struct {
	// Due is for the user of the Log. While the files are read, it holds the hash of the id.
	Due time.Duration

	tag          uint64
	posted       int64
	home         *file // nil once it is done
	offset, size uint32
	attempts     uint32
	state        segment.State
	crashes      uint8
	dirty        bool // its status is not yet written
	hasFailed    bool // now or earlier
}

type index struct {
	files           []*file // oldest first
	reasons         map[*Entry]string
	retries         map[*Entry]int // see View
	reasonBytes     int64
	ids             byID
	dirty           []*Entry
	pending, failed int
	bytes           int64         // of unfinished events, and of those being written
	oldest          *Entry        // a pending one, or nil if that must be looked for
	drained         chan struct{} // nil unless someone waits
}

func (x *index) status(e *Entry) segment.Status {
	return segment.Status{State: e.state, Attempts: e.attempts, Crashes: e.crashes, Reason: x.reasons[e]}
}

// place gives an entry its home, or a new one.
func (x *index) place(e *Entry, f *file, offset int64) {
	if e.home != nil {
		e.home.evict(e, f)
	} else {
		x.count(e, 1)
	}
	e.home, e.offset = f, uint32(offset)
	f.live += int64(e.size)
	f.entries = append(f.entries, e)
}

func (x *index) count(e *Entry, n int) {
	if e.state == segment.Failed {
		x.failed += n
	} else {
		x.pending += n
	}
}

func (x *index) set(e *Entry, s segment.Status) {
	x.count(e, -1)
	x.reasonBytes -= int64(len(x.reasons[e]))
	delete(x.reasons, e)
	if x.oldest == e || e.state == segment.Failed {
		x.oldest = nil
	}
	if e.state == segment.Failed && s.State != segment.Failed {
		x.retries[e]++
	}
	e.state, e.attempts, e.crashes = s.State, s.Attempts, s.Crashes
	switch s.State {
	case segment.Done:
		e.home.evict(e, nil)
		x.ids.remove(e)
		delete(x.retries, e)
		x.bytes -= int64(e.size)
		return
	case segment.Failed:
		e.hasFailed = true
	default:
	}
	if s.Reason != "" {
		x.reasons[e] = s.Reason
		x.reasonBytes += int64(len(s.Reason))
	}
	x.count(e, 1)
}

func (x *index) touch(e *Entry) {
	if !e.dirty {
		e.dirty = true
		x.dirty = append(x.dirty, e)
	}
}

// each visits the unfinished events, roughly in the order of their posting.
func (x *index) each(visit func(*Entry)) {
	for _, f := range x.files {
		for _, e := range f.entries {
			if e.home == f {
				visit(e)
			}
		}
	}
}

// Status returns an event's status.
func (l *Log) Status(e *Entry) segment.Status {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.status(e)
}

// Update changes an unfinished event's status, unless change returns false. The
// mark rides on the next sync.
func (l *Log) Update(e *Entry, change func(*segment.Status) bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.status(e)
	if e.home == nil || !change(&s) {
		return false
	}
	l.set(e, s)
	if len(l.dirty) == 0 {
		l.nudge()
	}
	l.touch(e)
	l.settle()
	return true
}

// Entries returns the unfinished events.
func (l *Log) Entries() []*Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	entries := make([]*Entry, 0, l.pending+l.failed)
	l.each(func(e *Entry) { entries = append(entries, e) })
	return entries
}

// Stats are counts of one moment.
type Stats struct {
	Pending, Failed int
	// Oldest is when the oldest pending event was posted, if there is one.
	Oldest time.Time
	// Bytes is the size of the unfinished events, and DiskBytes of all records.
	Bytes, DiskBytes int64
}

// Stats returns the counts.
func (l *Log) Stats() Stats {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := Stats{Pending: l.pending, Failed: l.failed, Bytes: l.bytes}
	for _, f := range l.files {
		s.DiskBytes += f.size
	}
	if l.oldest == nil && l.pending > 0 {
		l.each(func(e *Entry) {
			if e.state != segment.Failed && (l.oldest == nil || e.posted < l.oldest.posted) {
				l.oldest = e
			}
		})
	}
	if l.oldest != nil {
		s.Oldest = time.Unix(0, l.oldest.posted)
	}
	return s
}

// Drain waits until no event is pending.
func (l *Log) Drain(ctx context.Context) error {
	l.mu.Lock()
	if l.drained == nil {
		l.drained = make(chan struct{})
	}
	drained := l.drained
	l.settle()
	l.mu.Unlock()
	select {
	case <-drained:
		return l.Fenced()
	default:
	}
	select {
	case <-drained:
		return l.Fenced()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// settle is called under mu.
func (l *Log) settle() {
	if l.drained != nil && (l.pending == 0 || l.fenced != nil) {
		close(l.drained)
		l.drained = nil
	}
}
