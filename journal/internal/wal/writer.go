package wal

import (
	"errors"
	"time"

	"github.com/onceward/onceward/journal/internal/segment"
	"github.com/onceward/onceward/journal/vfs"
)

// A writer appends to the newest file. No file is ever opened for writing twice.
type writer struct {
	number  uint64 // of the newest file there has been
	file    *file  // nil between files
	out     vfs.Writer
	created time.Time
	synced  int64
	header  segment.Header // for the next file
	buffer  []byte
	marks   []byte
}

// add buffers a record, and returns its offset.
func (w *writer) add(kind segment.Kind, body []byte) int64 {
	offset := w.synced + int64(len(w.buffer))
	w.buffer = w.file.name.Append(w.buffer, offset, w.synced, kind, body)
	return offset
}

func (w *writer) flush() error {
	if len(w.buffer) == 0 {
		return nil
	}
	_, err := w.out.Write(w.buffer)
	if err == nil {
		err = w.out.Sync()
	}
	if err == nil {
		w.synced += int64(len(w.buffer))
		w.header = segment.After(w.file.name, w.synced)
	}
	w.buffer = w.buffer[:0]
	if cap(w.buffer) > 2*maxCommit {
		w.buffer = nil
	}
	return err
}

// rotate ends the file if it is large or old enough.
func (l *Log) rotate() {
	if w := &l.writer; w.file != nil && (w.synced >= l.SegmentSize || time.Since(w.created) >= l.SegmentAge) {
		l.report(l.endFile(segment.KindEnded))
	}
}

func (l *Log) ensureFile() error {
	if err := l.halted(); err != nil {
		return err
	}
	w := &l.writer
	l.rotate()
	if w.file != nil {
		return nil
	}
	if err := l.checkLock(); err != nil { // another folder in the place of ours gets no file
		return err
	}
	w.number++
	f := &file{name: segment.NewName(w.number)}
	out, err := l.FS.Create(l.Dir, f.name.String())
	if err != nil {
		return errors.Join(l.checkLock(), err)
	}
	// The lock is checked after the file exists. If it is still ours, a successor
	// will find the file and stop its syncs.
	if err = errors.Join(l.FS.SyncDir(l.Dir), l.checkLock()); err == nil {
		f.reader, err = l.FS.Open(l.Dir, f.name.String())
	}
	if err != nil {
		_, _ = out.Close(), l.FS.Remove(l.Dir, f.name.String()) // it is empty, and harmless if it stays
		return err
	}
	w.file, w.out, w.created, w.synced = f, out, time.Now(), 0
	w.add(segment.KindHeader, w.header.Append(nil))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.files = append(l.files, f)
	l.nudge()
	return nil
}

// cutShort ends a file early if it has much garbage, so that it can be deleted.
func (l *Log) cutShort() {
	l.mu.Lock()
	wasteful := l.writer.file != nil && l.worthFreeing([]*file{l.writer.file})
	l.mu.Unlock()
	if wasteful {
		l.report(l.endFile(segment.KindEnded))
	}
}

// endFile ends the file with a record that vouches for its last batch.
func (l *Log) endFile(kind segment.Kind) error {
	w := &l.writer
	w.add(kind, nil)
	err := errors.Join(l.heed(w.flush()), w.out.Close())
	w.file = nil
	return err
}

// abandon leaves a file whose write or sync failed: what it now holds past its
// last sync is unknown, and a later sync could succeed without saving that. It
// returns an error only if the cause was a takeover.
func (l *Log) abandon() error {
	w := &l.writer
	f := w.file
	_ = w.out.Close()
	w.file = nil
	if l.checkLock() == nil && w.synced == 0 {
		_ = l.remove(f) // on a full disk, such files would pile up; if this fails, compaction takes it
	}
	l.nudge()
	return l.Fenced()
}
