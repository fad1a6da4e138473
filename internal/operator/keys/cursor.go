package keys

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/wire"
)

// ErrCursor means that a cursor is not one that [Search] gave for the same request.
var ErrCursor = errors.New("the cursor does not belong to this listing; start again without it")

const cursorFormat = 1

// A cursor says where a listing goes on. A page can end within one of the store's, which is then
// read again. By then it may hold other records in another order, so a count would skip some:
// the cursor names those that were given. Past maxMarks it has only the last, in the order that
// [placeOf] gives. Only the in-memory store has pages that large, and each is a fixed part of it.
type cursor struct {
	pass  int
	store string
	given []mark
	last  string
}

const maxMarks = 320

// A mark is a short digest.
type mark [6]byte

func newMark(text []byte) mark {
	sum := sha256.Sum256(text)
	return mark(sum[:])
}

// placeOf is unique to a record, and sorts by name and then key.
func placeOf(e onceward.Entry) string { return hex.EncodeToString([]byte(e.Name)) + " " + e.Key }

// check ties a cursor's bytes to its request.
func (req Request) check(b []byte) mark {
	return newMark(fmt.Appendf(nil, "%#v %q %q", req.Filter, req.Text, b))
}

func (c cursor) encode(req Request) string {
	b := wire.AppendString(wire.AppendInt([]byte{cursorFormat}, c.pass), c.store)
	b = wire.AppendString(b, c.last)
	for _, m := range c.given {
		b = append(b, m[:]...)
	}
	check := req.check(b)
	return base64.RawURLEncoding.EncodeToString(append(b, check[:]...))
}

func parseCursor(req Request) (cursor, error) {
	if req.Cursor == "" {
		return cursor{}, nil
	}
	const size = len(mark{})
	b, err := base64.RawURLEncoding.DecodeString(req.Cursor)
	end := len(b) - size
	if err != nil || end < 1 || b[0] != cursorFormat || req.check(b[:end]) != mark(b[end:]) {
		return cursor{}, ErrCursor
	}
	in := wire.NewReader(b[1:end])
	c := cursor{pass: int(in.Int()), store: in.Text(), last: in.Text()}
	marks := in.Rest()
	if in.Close() != nil || c.pass < 0 || len(marks)%size != 0 {
		return cursor{}, ErrCursor
	}
	for ; len(marks) > 0; marks = marks[size:] {
		c.given = append(c.given, mark(marks))
	}
	return c, nil
}
