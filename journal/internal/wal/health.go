package wal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/journal/internal/segment"
	"github.com/onceward/onceward/journal/vfs"
)

// watchEvery is how soon an idle Log learns that its folder is no longer its own.
const watchEvery = time.Second

// Fenced returns [vfs.ErrLocked] once another writer is known to have taken over.
func (l *Log) Fenced() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fenced
}

// halted returns the reason why nothing will be written or deleted again, if there is
// one. Unless the Log is fenced, its events can still be read from the open files.
func (l *Log) halted() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return cmp.Or(l.fenced, l.lost)
}

// halt gives up writing, for the first cause that it is given.
func (l *Log) halt(cause error) {
	l.mu.Lock()
	first := l.fenced == nil && l.lost == nil
	if errors.Is(cause, vfs.ErrLocked) {
		l.fenced = cause
		l.settle()
	} else if first {
		l.lost = cause
	}
	l.mu.Unlock()
	if first {
		l.Halted(cause)
	}
}

// heed returns err, having halted if it says that the folder is no longer ours.
func (l *Log) heed(err error) error {
	if errors.Is(err, vfs.ErrLocked) || errors.Is(err, vfs.ErrFolderLost) {
		l.halt(err)
	}
	return err
}

func (l *Log) checkLock() error {
	if err := l.halted(); err != nil {
		return err
	}
	return l.heed(l.lock.Check())
}

// survive runs fn, and halts if the file system panics in it: what was written is then unknown.
func (l *Log) survive(fn func()) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("journal: the file system panicked: %v", p)
			l.halt(err)
		}
	}()
	fn()
	return nil
}

func (l *Log) watch(ctx context.Context) {
	for backoff.Sleep(ctx, watchEvery) && l.halted() == nil {
		if l.checkLock() == nil {
			_ = l.heed(l.checkFiles()) // a passing fault is for the next write to report
		}
	}
}

// checkFiles finds a file that someone else has deleted.
func (l *Log) checkFiles() error {
	l.mu.Lock()
	files := slices.Clone(l.files)
	l.mu.Unlock()
	names, err := l.FS.List(l.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	slices.Sort(names)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range files {
		if _, found := slices.BinarySearch(names, f.name.String()); !found && !f.removing {
			return fmt.Errorf("%w: %s is missing", vfs.ErrFolderLost, f.name)
		}
	}
	return nil
}

// Ready returns nil if the disk can take an event. After a write that failed it tries
// another, since nobody may post until it says so.
func (l *Log) Ready(ctx context.Context) error {
	if err := l.halted(); err != nil {
		return err
	}
	if l.spare() < smallEvent {
		return l.errNoRoom()
	}
	if !l.failing.Load() {
		return nil
	}
	return l.batches.Do(ctx, &op{task: func() error {
		if err := l.ensureFile(); err != nil {
			return err
		}
		l.writer.add(segment.KindMarks, nil)
		return l.commit(nil)
	}})
}

// smallEvent is the room without which a disk counts as full.
const smallEvent = 64 << 10
