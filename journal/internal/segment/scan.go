package segment

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
)

// A Span is a stretch of a file.
type Span struct{ Offset, Length int64 }

// Scan calls visit for each whole record, which is valid only during the call,
// and reads past anything else. It returns where the last record ends, and the
// damage: the unreadable stretches that a later record shows to have been synced.
// Any other was torn by a crash before anyone was told that it was durable.
func Scan(name Name, file io.ReaderAt, visit func(Record) error) (end int64, damage []Span, err error) {
	s := scanner{name: name, file: file}
	var gaps []Span
	for {
		rec, found := s.next(end)
		if found && rec.Offset > end {
			// A writer may have filled the gap since it was read. It writes in order.
			s.window = s.window[:0]
			rec, found = s.next(end)
		}
		if !found || s.err != nil {
			return end, damage, s.err
		}
		if rec.Offset > end {
			gaps = append(gaps, Span{end, rec.Offset - end})
		}
		for len(gaps) > 0 && gaps[0].Offset < rec.synced {
			damage, gaps = append(damage, gaps[0]), gaps[1:]
		}
		if rec.Kind > KindClosed || (rec.Kind == KindHeader && !bytes.Equal(rec.Body, Header())) {
			return end, damage, fmt.Errorf("its format is newer than %d, the last that this release reads", format)
		}
		if err := visit(rec); err != nil {
			return end, damage, err
		}
		end = rec.Offset + int64(rec.Size())
	}
}

const readAhead = 64 << 10

type scanner struct {
	name   Name
	file   io.ReaderAt
	start  int64 // of window
	window []byte
	err    error
}

// next finds the first whole record at or after offset.
func (s *scanner) next(offset int64) (Record, bool) {
	for {
		b := s.from(offset, FrameSize)
		if len(b) < FrameSize {
			return Record{}, false
		}
		if size, ok := s.name.bodySize(b, offset); ok {
			if rec, ok := s.name.Parse(s.from(offset, FrameSize+size), offset); ok {
				return rec, true
			}
		}
		offset++
	}
}

// from returns the bytes from offset on: n or more, unless the file ends.
func (s *scanner) from(offset int64, n int) []byte {
	if offset < s.start || offset+int64(n) > s.start+int64(len(s.window)) {
		size := max(n, readAhead)
		s.start, s.window = offset, slices.Grow(s.window[:0], size)[:size]
		got, err := s.file.ReadAt(s.window, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			got, s.err = 0, err
		}
		s.window = s.window[:got]
	}
	return s.window[offset-s.start:]
}
