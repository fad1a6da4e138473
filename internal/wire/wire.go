// Package wire reads and writes the fields of our binary formats: unsigned
// varints, and strings that start with their length.
package wire

import (
	"encoding/binary"
	"errors"
	"math"
)

// ErrMalformed means that the input ended early, ran on, or held a bad number.
var ErrMalformed = errors.New("it is malformed")

// AppendInt appends n as a varint. A negative n is written as zero.
func AppendInt[N ~int | ~int64](b []byte, n N) []byte {
	return binary.AppendUvarint(b, uint64(max(n, 0)))
}

// AppendString appends the length of s, and then s.
func AppendString[S ~string | ~[]byte](b []byte, s S) []byte {
	return append(AppendInt(b, len(s)), s...)
}

// A Reader takes fields off the front of a slice. After a bad field it is empty
// and returns zeros, so a decoder checks once, with Close.
type Reader struct {
	rest []byte
	bad  bool
}

// NewReader returns a Reader of b.
func NewReader(b []byte) *Reader { return &Reader{rest: b} }

// Len returns the number of unread bytes.
func (r *Reader) Len() int { return len(r.rest) }

// Int reads what AppendInt wrote.
func (r *Reader) Int() int64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 || n > math.MaxInt64 {
		r.fail()
		return 0
	}
	r.rest = r.rest[size:]
	return int64(n)
}

// Count reads the length of a list whose items take at least a byte each, so
// that a bad count cannot cause a long loop or a large allocation.
func (r *Reader) Count() int {
	n := r.Int()
	if n > int64(len(r.rest)) {
		r.fail()
		return 0
	}
	return int(n)
}

// Uint64 reads eight little-endian bytes.
func (r *Reader) Uint64() uint64 {
	if len(r.rest) < 8 {
		r.fail()
		return 0
	}
	return binary.LittleEndian.Uint64(r.take(8))
}

// Bytes reads what AppendString wrote, without copying it.
func (r *Reader) Bytes() []byte { return r.take(r.Count()) }

// Text reads what AppendString wrote.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Rest reads all that is left, without copying it.
func (r *Reader) Rest() []byte { return r.take(len(r.rest)) }

// Close returns ErrMalformed if a field was bad or bytes are left.
func (r *Reader) Close() error {
	if r.bad || len(r.rest) > 0 {
		return ErrMalformed
	}
	return nil
}

func (r *Reader) take(n int) []byte {
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

func (r *Reader) fail() { r.rest, r.bad = nil, true }
