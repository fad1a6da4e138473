package wal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/onceward/onceward/journal/internal/segment"
	"github.com/onceward/onceward/journal/vfs"
)

// A file is one segment. Log.mu owns all but its name and reader.
type file struct {
	name    segment.Name
	reader  vfs.Reader
	size    int64
	live    int64    // bytes of the events whose home it is
	entries []*Entry // those, and others that have since finished or moved
	left    int      // how many have
	// verdicts says that it has marks that fail, retry or discard an event.
	verdicts bool
	// spares says that it has second copies of events in older files.
	spares bool
	// removing says that its deletion has begun, so it may be missing.
	removing bool
	// unsaved is damage of which there is no copy yet.
	unsaved []segment.Span
}

// evict gives e another home, or none. The file can outlive most of its events,
// so it forgets them as they go.
func (f *file) evict(e *Entry, home *file) {
	e.home = home
	f.live -= int64(e.size)
	f.left++
	if f.left > 256+len(f.entries)/2 {
		f.entries, f.left = f.residents(), 0
	}
}

func (f *file) residents() []*Entry {
	entries := make([]*Entry, 0, len(f.entries)-f.left)
	for _, e := range f.entries {
		if e.home == f {
			entries = append(entries, e)
		}
	}
	return entries
}

func (f *file) close() { _ = f.reader.Close() } // nothing was written through it

// ErrGone means that an event is finished, or was found damaged.
var ErrGone = errors.New("the event is gone")

// Read returns an event from its file.
func (l *Log) Read(e *Entry) (segment.Event, error) {
	body, err := l.readBody(e)
	if err != nil {
		return segment.Event{}, err
	}
	return segment.DecodeEvent(body)
}

func (l *Log) where(e *Entry) (*file, int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return e.home, int64(e.offset)
}

func (l *Log) readBody(e *Entry) ([]byte, error) {
	for {
		f, offset := l.where(e)
		if f == nil {
			return nil, ErrGone
		}
		b := make([]byte, e.size)
		n, err := f.reader.ReadAt(b, offset)
		if rec, ok := f.name.Parse(b[:n], offset); ok {
			return rec.Body, nil
		}
		if now, _ := l.where(e); now != f {
			continue // it moved during the read, and its old file went
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("read %s: %w", f.name, err)
		}
		l.dropDamaged(e, f, segment.Span{Offset: offset, Length: int64(e.size)})
	}
}

// dropDamaged writes no mark, so a whole copy of the event counts at the next
// start, if one is left by then.
func (l *Log) dropDamaged(e *Entry, f *file, span segment.Span) {
	l.mu.Lock()
	first := e.home == f
	if first {
		f.unsaved = append(f.unsaved, span)
		l.set(e, segment.Status{State: segment.Done})
	}
	l.mu.Unlock()
	if first {
		l.reportDamage(f, span)
		l.mu.Lock()
		defer l.mu.Unlock()
		l.settle()
	}
}

// reportDamage takes a span that is among f.unsaved.
func (l *Log) reportDamage(f *file, span segment.Span) {
	copied := ""
	if l.lock != nil {
		var err error
		copied, err = l.keepAside(f, span)
		l.report(err)
	}
	l.Damaged(f.name.String(), span, copied)
}

// keepAside copies damaged bytes to a file that is never deleted.
func (l *Log) keepAside(f *file, span segment.Span) (string, error) {
	if err := l.halted(); err != nil {
		return "", err
	}
	name := fmt.Sprintf("%s.%d.damaged", f.name, span.Offset)
	w, err := l.FS.Create(l.Dir, name)
	if err == nil {
		_, err = io.Copy(w, io.NewSectionReader(f.reader, span.Offset, span.Length))
		err = errors.Join(err, w.Sync(), w.Close(), l.FS.SyncDir(l.Dir))
	}
	if err != nil {
		return "", fmt.Errorf("keep damaged bytes aside: %w", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	f.unsaved = slices.DeleteFunc(f.unsaved, func(s segment.Span) bool { return s == span })
	return name, nil
}

// remove deletes a file that is home to no event.
func (l *Log) remove(f *file) error {
	if err := l.checkLock(); err != nil {
		return err
	}
	l.mu.Lock()
	unsaved := slices.Clone(f.unsaved)
	l.mu.Unlock()
	for _, span := range unsaved {
		if _, err := l.keepAside(f, span); err != nil {
			return err
		}
	}
	l.mu.Lock()
	f.removing = true
	l.mu.Unlock()
	f.close() // first, for Windows
	if err := l.FS.Remove(l.Dir, f.name.String()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	l.mu.Lock()
	l.files = slices.DeleteFunc(l.files, func(other *file) bool { return other == f })
	l.mu.Unlock()
	// Or else a crash could bring this file back, and not the later one with its marks.
	return l.FS.SyncDir(l.Dir)
}
