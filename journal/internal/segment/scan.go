package segment

import (
	"errors"
	"io"
	"slices"
)

// A Span is a stretch of a file.
type Span struct{ Offset, Length int64 }

// A Summary is what a file says of itself.
type Summary struct {
	Header Header
	// End is where the last record ends, and Synced how far that record says the
	// file was durable.
	End, Synced int64
	// Damage is the unreadable stretches that a later record shows to have been synced.
	Damage []Span
	// gaps are the others. Unless the next file says otherwise, a crash tore them
	// before anyone was told that they were durable.
	gaps []Span
}

// Missing returns the further damage, given that the file was durable up to synced.
func (s Summary) Missing(synced int64) (damage []Span) {
	for _, gap := range append(slices.Clip(s.gaps), Span{s.End, synced - s.End}) {
		if gap.Offset < synced {
			damage = append(damage, gap)
		}
	}
	return damage
}

// Scan calls visit for each whole record, which is valid only during the call,
// and reads past anything else.
func Scan(name Name, file io.ReaderAt, visit func(Record) error) (sum Summary, err error) {
	s := scanner{name: name, file: file}
	for {
		rec, found := s.next(sum.End)
		if found && rec.Offset > sum.End {
			// A writer may have filled the gap since it was read. It writes in order.
			s.window = s.window[:0]
			rec, found = s.next(sum.End)
		}
		if !found || s.err != nil {
			return sum, s.err
		}
		if rec.Offset > sum.End {
			sum.gaps = append(sum.gaps, Span{sum.End, rec.Offset - sum.End})
		}
		for len(sum.gaps) > 0 && sum.gaps[0].Offset < rec.synced {
			sum.Damage, sum.gaps = append(sum.Damage, sum.gaps[0]), sum.gaps[1:]
		}
		switch {
		case rec.Kind > KindClosed:
			err = errNewer
		case rec.Kind == KindHeader:
			sum.Header, err = decodeHeader(rec.Body)
		}
		if err == nil {
			err = visit(rec)
		}
		if err != nil {
			return sum, err
		}
		sum.End, sum.Synced = rec.Offset+int64(rec.Size()), rec.synced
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
