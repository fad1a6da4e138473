package wal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"time"

	"github.com/onceward/onceward/journal/internal/segment"
	"github.com/onceward/onceward/journal/vfs"
)

// Inspect reads a folder and changes nothing. A writer may be at work in it.
func Inspect(ctx context.Context, c Config) (*Log, error) { return load(ctx, c, nil) }

// errVanished means that a writer deleted a file, and may have copied its events
// to one that was not listed.
var errVanished = errors.New("segments keep being deleted as they are read")

func load(ctx context.Context, c Config, lock vfs.Lock) (*Log, error) {
	for tries := 1; ; tries++ {
		l := &Log{Config: c, lock: lock, index: index{reasons: map[*Entry]string{}, retries: map[*Entry]int{}, ids: newByID()}}
		err := l.openFiles()
		if err == nil {
			err = l.replay(ctx)
		}
		if err == nil {
			for _, f := range l.files {
				for _, span := range slices.Clone(f.unsaved) {
					l.reportDamage(f, span)
				}
			}
			return l, nil
		}
		for _, f := range l.files {
			f.close()
		}
		if !errors.Is(err, errVanished) || tries == 10 {
			return nil, err
		}
	}
}

func (l *Log) openFiles() error {
	names, err := l.FS.List(l.Dir)
	if err != nil {
		return err
	}
	for _, fileName := range names {
		if name, ok := segment.ParseName(fileName); ok {
			reader, err := l.FS.Open(l.Dir, fileName)
			if err != nil {
				return fileError(name, err)
			}
			l.files = append(l.files, &file{name: name, reader: reader})
			l.writer.number = max(l.writer.number, name.Number)
		}
	}
	slices.SortFunc(l.files, func(a, b *file) int { return cmp.Compare(a.name.Number, b.name.Number) })
	return nil
}

func fileError(name segment.Name, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		err = errVanished
	}
	return fmt.Errorf("%s: %w", name, err)
}

func (l *Log) replay(ctx context.Context) error {
	unfinished := byTag{}
	summaries := make([]segment.Summary, 0, len(l.files))
	for i, f := range l.files {
		l.Unclean = true
		sum, err := segment.Scan(f.name, f.reader, func(rec segment.Record) error {
			l.Unclean = rec.Kind != segment.KindClosed
			return cmp.Or(ctx.Err(), l.apply(unfinished, f, rec))
		})
		if err != nil {
			return fileError(f.name, err)
		}
		f.size, f.unsaved, summaries = sum.End, sum.Damage, append(summaries, sum)
		for before := i - 1; before >= 0; before-- {
			if earlier := l.files[before]; sum.Header.Follows(earlier.name) {
				earlier.unsaved = append(earlier.unsaved, summaries[before].Missing(sum.Header.Synced)...)
				summaries[before] = segment.Summary{End: math.MaxInt64} // two files can vouch for one
				break
			}
		}
		if sum.Synced > 0 {
			l.writer.header = segment.After(f.name, sum.Synced)
		}
		if l.Progress != nil {
			l.Progress(i+1, len(l.files))
		}
	}
	return nil
}

func (l *Log) apply(unfinished byTag, f *file, rec segment.Record) error {
	switch rec.Kind {
	case segment.KindEvent:
		event, err := segment.DecodeEvent(rec.Body)
		if err != nil {
			return err
		}
		// The first copy stays the home. A later one may be readable and yet not
		// durable, if the process died before its sync or that sync failed.
		if unfinished.get(event.Tag) != nil {
			f.spares = true
			return nil
		}
		e := &Entry{tag: event.Tag, posted: event.Posted, size: uint32(rec.Size()), Due: time.Duration(hashID(event.ID))}
		if l.IndexAll {
			l.ids.add(e, uint64(e.Due))
		}
		unfinished.add(e)
		l.bytes += int64(e.size)
		l.place(e, f, rec.Offset)
	case segment.KindMarks:
		return segment.DecodeMarks(rec.Body, func(tag uint64, s segment.Status) {
			if e := unfinished.get(tag); e != nil {
				l.set(e, s)
				if s.State == segment.Done {
					unfinished.remove(e)
				} else if s.State != segment.Pending || s.Crashes > 0 { // it has failed, or may be about to for its crashes
					l.ids.add(e, uint64(e.Due))
				}
				f.verdicts = f.verdicts || e.hasFailed
			}
		})
	default:
	}
	return nil
}
