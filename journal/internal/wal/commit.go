package wal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/onceward/onceward/journal/internal/segment"
)

var (
	// ErrFull means that a post would take the backlog over its limit, or the disk's reserve.
	ErrFull = errors.New("journal: full")
	// ErrTooLarge means that an event can never fit.
	ErrTooLarge = errors.New("journal: event too large")
)

const (
	// maxCommit bounds the write buffer, and how far a file overshoots its size.
	maxCommit = 4 << 20
	// maxMarks is about the largest record of marks.
	maxMarks = 64 << 10
)

// An op is one caller's part in a batch: events to write, or a task that needs
// the writer to itself. With neither, it asks for a sync.
type op struct {
	events []record
	task   func() error
}

// A record is an event to write, new or copied forward.
type record struct {
	entry  *Entry
	body   []byte
	copied bool
	offset int64 // where it went, or zero if it was not written
}

// do takes no context: whoever gave up could not say whether an event is durable.
func (l *Log) do(o *op) error { return l.batches.Do(context.Background(), o) }

// Sync makes all marks durable.
func (l *Log) Sync() error { return l.do(&op{}) }

var postOps = sync.Pool{New: func() any { return &op{events: make([]record, 1)} }}

// Append makes an event durable, and returns it as pending.
func (l *Log) Append(id string, payload []byte) (*Entry, error) {
	e := &Entry{posted: time.Now().UnixNano()}
	e.tag = l.firstTag + l.posted.Add(1)
	o := postOps.Get().(*op)
	defer postOps.Put(o)
	body := segment.Event{Tag: e.tag, Posted: e.posted, ID: id, Payload: payload}.Append(o.events[0].body[:0])
	o.events[0] = record{entry: e, body: body}
	e.size = uint32(segment.FrameSize + len(body))

	if int64(e.size) > l.MaxBacklog {
		return nil, fmt.Errorf("%w (%w): it needs %d bytes, and MaxBacklog is %d", ErrTooLarge, ErrFull, e.size, l.MaxBacklog)
	}
	if used, ok := l.reserve(int64(e.size)); !ok {
		return nil, fmt.Errorf("%w: unfinished events take %d of the %d bytes that MaxBacklog allows, and this one needs %d",
			ErrFull, used, l.MaxBacklog, e.size)
	}
	if err := l.do(o); err != nil {
		l.reserve(-int64(e.size))
		return nil, err
	}
	if l.IndexAll {
		l.Index(e, id)
	}
	return e, nil
}

func (l *Log) reserve(n int64) (used int64, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if ok = n < 0 || l.bytes+n <= l.MaxBacklog; ok {
		l.bytes += n
	}
	return l.bytes, ok
}

func (l *Log) runBatch(_ context.Context, ops []*op, errs []error) {
	var next int // the first op with no result yet
	err := l.survive(func() {
		for next < len(ops) {
			next += l.runSome(ops[next:], errs[next:])
		}
	})
	for ; next < len(ops); next++ {
		errs[next] = err
	}
}

// runSome runs a task, or the ops that fit one commit, and returns how many that was.
func (l *Log) runSome(ops []*op, errs []error) (n int) {
	if task := ops[0].task; task != nil {
		errs[0] = task()
		return 1
	}
	for size := 0; n < len(ops) && ops[n].task == nil && size < min(maxCommit, int(l.SegmentSize)); n++ {
		for _, r := range ops[n].events {
			size += len(r.body)
		}
	}
	if admitted := l.admit(ops[:n], errs); len(admitted) > 0 {
		err := l.commit(admitted)
		for i := range n {
			errs[i] = cmp.Or(errs[i], err)
		}
	}
	return n
}

// commit writes the events of ops and all new marks, and syncs them.
func (l *Log) commit(ops []*op) error {
	if err := l.ensureFile(); err != nil {
		l.failing.Store(true)
		return err
	}
	w := &l.writer
	marked := l.stage(ops)
	writes := len(w.buffer) > 0
	err := l.heed(w.flush())
	if writes {
		l.failing.Store(err != nil)
	}

	l.mu.Lock()
	for _, o := range ops {
		for _, r := range o.events {
			switch {
			case err == nil && (!r.copied || (r.offset > 0 && r.entry.home != nil)):
				l.place(r.entry, w.file, r.offset)
			case err != nil && !r.copied && w.synced > 0:
				// Its poster is refused, but its bytes may have landed.
				r.entry.state = segment.Done
				l.touch(r.entry)
			}
		}
	}
	if err == nil {
		w.file.size = w.synced
	} else {
		for _, e := range marked {
			l.touch(e)
		}
	}
	l.mu.Unlock()

	if err != nil {
		err = fmt.Errorf("write %s: %w", w.file.name, err)
		return errors.Join(l.abandon(), err)
	}
	if w.synced >= l.SegmentSize {
		l.nudge()
	}
	return nil
}

// stage fills the writer's buffer, and returns the events whose marks are in it.
// Under one lock, no copy of an event can follow the mark that finishes it.
func (l *Log) stage(ops []*op) (marked []*Entry) {
	w := &l.writer
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, o := range ops {
		for i := range o.events {
			r := &o.events[i]
			if r.copied {
				if r.entry.home == nil {
					continue
				}
				l.touch(r.entry) // its earlier marks go with the old files
			}
			r.offset = w.add(segment.KindEvent, r.body)
		}
	}
	marked = l.dirty
	l.dirty = make([]*Entry, 0, len(ops)) // most events are marked before the next commit
	for i, e := range marked {
		e.dirty, w.file.verdicts = false, w.file.verdicts || e.hasFailed
		w.marks = segment.AppendMark(w.marks, e.tag, l.status(e))
		if len(w.marks) > maxMarks || i == len(marked)-1 {
			w.add(segment.KindMarks, w.marks)
			w.marks = w.marks[:0]
		}
	}
	return marked
}
