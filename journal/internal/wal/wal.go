// Package wal keeps a journal's events in segment files: it appends, recovers
// and compacts them. It knows nothing of attempts or time between them.
package wal

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward/internal/batch"
	"github.com/onceward/onceward/journal/internal/segment"
	"github.com/onceward/onceward/journal/vfs"
)

// Config says where and how a Log is kept.
type Config struct {
	FS          vfs.FS
	Dir         string
	SegmentSize int64
	SegmentAge  time.Duration
	// MaxBacklog bounds the records of unfinished events.
	MaxBacklog int64
	// KeepFree is the room on the disk that new events may not take.
	KeepFree int64
	// IndexAll lets pending events be found by their id, as failed ones are.
	IndexAll bool
	// Paused says that no event will be attempted, so an unclean stop must be passed
	// on to the next run.
	Paused bool

	// Damaged is told of each damaged stretch, and the file that has a copy of it.
	Damaged func(file string, span segment.Span, copied string)
	// Trouble is told of faults in the background.
	Trouble func(error)
	// Halted is told, once, why nothing more can be written.
	Halted func(error)
	// Progress is told how many files of the total have been read.
	Progress func(done, total int)
}

// A Log is the files of one journal, and an index of their unfinished events.
type Log struct {
	Config
	lock    vfs.Lock // nil if it is only read
	batches *batch.Batcher[*op]
	writer  writer // owned by the running batch

	// Unclean says that the last writer did not close the Log.
	Unclean bool

	firstTag uint64 // random, so that tags differ from those of every earlier run
	posted   atomic.Uint64
	failing  atomic.Bool // the last write failed

	chores  chan struct{}
	stop    context.CancelFunc
	tending sync.WaitGroup

	mu     sync.Mutex
	fenced error // set once another writer has taken over; under mu, as is the rest
	lost   error // set once the files cannot be trusted to keep what is written
	index
}

// Open locks the folder and recovers its events.
func Open(ctx context.Context, c Config) (*Log, error) {
	lock, err := c.FS.Lock(c.Dir)
	if err != nil {
		return nil, err
	}
	c.fitToDisk()
	l, err := load(ctx, c, lock)
	if err != nil {
		return nil, errors.Join(err, lock.Release())
	}
	l.firstTag, l.chores = rand.Uint64(), make(chan struct{}, 1)
	l.batches = batch.New(batch.Limits{Size: 1024, Concurrent: 1}, l.runBatch)

	// The last file must stop saying "closed" before any event can kill the process.
	// A full disk must not keep the backlog from draining, so this may fail.
	crowded, inherited := l.crowded(), l.writer.number
	if len(l.files) > 0 {
		l.report(l.Sync())
	}
	if crowded { // runs may be too short for the background to get to it
		l.report(l.compact(ctx, inherited))
	}
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	for _, chore := range []func(context.Context){l.tend, l.watch} {
		l.tending.Go(func() { _ = l.survive(func() { chore(ctx) }) }) // Halted is told
	}
	l.nudge()
	return l, nil
}

// Inherited reports whether e was posted before this Log was opened.
func (l *Log) Inherited(e *Entry) bool {
	return e.tag-l.firstTag > l.posted.Load()
}

func (l *Log) report(err error) {
	if err != nil && l.Trouble != nil {
		l.Trouble(err)
	}
}

// Close writes the last marks. If no event is left, neither is any segment.
func (l *Log) Close() (err error) {
	if l.lock != nil {
		l.stop()
		l.tending.Wait()
		l.batches.Close()
		err = errors.Join(l.finish(), l.lock.Release())
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range l.files {
		f.close()
	}
	return err
}

// finish runs once nothing else writes.
func (l *Log) finish() error {
	if len(l.files) == 0 {
		return nil
	}
	if err := l.halted(); err != nil {
		if l.writer.file != nil {
			_ = l.writer.out.Close() // err says more
		}
		return err
	}
	last := segment.KindClosed
	if l.Paused && l.Unclean {
		last = segment.KindEnded
	}
	err := l.commit(nil)
	if err == nil {
		err = l.endFile(last)
	}
	if stats := l.Stats(); stats.Pending+stats.Failed > 0 {
		return err
	}
	for len(l.files) > 0 {
		if err := l.remove(l.files[0]); err != nil {
			return err
		}
	}
	return nil
}
