// Package segment is the byte format of a journal's files.
package segment

// A file is named NUMBER-SALT.log, each in 16 hex digits. It is a run of records,
// the first of which is a header. Numbers are little-endian.
//
//	0           4          8        12       16     17
//	┌───────────┬──────────┬────────┬────────┬──────┬──────┐
//	│ frame CRC │ body CRC │ length │ synced │ kind │ body │
//	└───────────┴──────────┴────────┴────────┴──────┴──────┘
//
// Both checksums are CRC-32C. The frame's covers bytes 4 to 17, and is seeded
// with the salt and the record's offset, so that nothing inside a payload or left
// by another file passes for a record. synced is how far the file was durable
// when the record was written.
//
//	kind      body
//	header    "onceward journal", the format (1 byte), and the salt (8) and
//	          synced length (varint) of the file before
//	event     tag (8), Unix nanoseconds (8), id (a varint length and bytes), payload
//	marks     for each: tag (8), state, attempts, crashes (varints), reason (as id)
//	ended     nothing: it ends a file
//	closed    nothing: it ends the last file of a clean stop

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"strconv"

	"github.com/onceward/onceward/internal/wire"
)

const (
	// FrameSize is what a record takes besides its body.
	FrameSize = 17
	// MaxBody keeps offsets within 32 bits, and bounds what a reader allocates.
	MaxBody = 257 << 20

	format = 1
	magic  = "onceward journal"
)

// A Kind says what a record's body is.
type Kind byte

// The kinds of record.
const (
	KindHeader Kind = iota + 1
	KindEvent
	KindMarks
	KindEnded
	KindClosed
)

// A Name identifies a file.
type Name struct{ Number, salt uint64 }

// NewName returns a name that no earlier file had.
func NewName(number uint64) Name { return Name{number, rand.Uint64()} }

// ParseName reports false for a file that is not a segment.
func ParseName(file string) (n Name, ok bool) {
	if len(file) != len(n.String()) {
		return n, false
	}
	n.Number, _ = strconv.ParseUint(file[:16], 16, 63)
	n.salt, _ = strconv.ParseUint(file[17:33], 16, 64)
	return n, n.String() == file
}

func (n Name) String() string { return fmt.Sprintf("%016x-%016x.log", n.Number, n.salt) }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (n Name) frameSum(frame []byte, offset int64) uint32 {
	return crc32.Update(uint32(n.salt^n.salt>>32)+uint32(offset), castagnoli, frame[4:FrameSize])
}

// Append frames a body, as the record at offset of a file that is durable up to synced.
func (n Name) Append(b []byte, offset, synced int64, kind Kind, body []byte) []byte {
	start := len(b)
	b = binary.LittleEndian.AppendUint32(b, 0)
	b = binary.LittleEndian.AppendUint32(b, crc32.Checksum(body, castagnoli))
	b = binary.LittleEndian.AppendUint32(b, uint32(len(body)))
	b = binary.LittleEndian.AppendUint32(b, uint32(synced))
	b = append(b, byte(kind))
	binary.LittleEndian.PutUint32(b[start:], n.frameSum(b[start:], offset))
	return append(b, body...)
}

// bodySize reports false unless b starts with a whole frame.
func (n Name) bodySize(b []byte, offset int64) (int, bool) {
	if len(b) < FrameSize || b[16] == 0 || binary.LittleEndian.Uint32(b) != n.frameSum(b, offset) {
		return 0, false
	}
	size, synced := binary.LittleEndian.Uint32(b[8:]), binary.LittleEndian.Uint32(b[12:])
	return int(size), size <= MaxBody && int64(synced) <= offset
}

// A Record is one that passed its checksums.
type Record struct {
	Kind   Kind
	Body   []byte
	Offset int64
	synced int64
}

// Size returns the length of the record in its file.
func (r Record) Size() int { return FrameSize + len(r.Body) }

// Parse reports false unless b starts with the whole record of that offset.
func (n Name) Parse(b []byte, offset int64) (Record, bool) {
	size, ok := n.bodySize(b, offset)
	if !ok || len(b) < FrameSize+size {
		return Record{}, false
	}
	r := Record{Kind(b[16]), b[FrameSize : FrameSize+size], offset, int64(binary.LittleEndian.Uint32(b[12:]))}
	return r, crc32.Checksum(r.Body, castagnoli) == binary.LittleEndian.Uint32(b[4:])
}

// A Header is the body of a file's first record. It vouches for the end of the
// file before, which no record in that file can.
type Header struct {
	previous uint64 // its salt
	// Synced is how far that file is known to have been durable.
	Synced int64
}

// After returns the header that follows a file.
func After(previous Name, synced int64) Header { return Header{previous.salt, synced} }

// Follows reports whether h vouches for that file.
func (h Header) Follows(n Name) bool { return h.previous == n.salt }

// Append adds the body to b.
func (h Header) Append(b []byte) []byte {
	b = append(append(b, magic...), format)
	return wire.AppendInt(binary.LittleEndian.AppendUint64(b, h.previous), h.Synced)
}

var errNewer = fmt.Errorf("its format is newer than %d, the last that this release reads", format)

func decodeHeader(body []byte) (Header, error) {
	rest, ok := bytes.CutPrefix(body, append([]byte(magic), format))
	if !ok {
		return Header{}, errNewer
	}
	r := wire.NewReader(rest)
	h := Header{r.Uint64(), r.Int()}
	return h, r.Close()
}

// An Event is the body of a record that posts one, or copies one forward.
type Event struct {
	// Tag ties marks and copies to the event.
	Tag     uint64
	Posted  int64
	ID      string
	Payload []byte
}

// Append adds the body to b.
func (e Event) Append(b []byte) []byte {
	b = binary.LittleEndian.AppendUint64(b, e.Tag)
	b = binary.LittleEndian.AppendUint64(b, uint64(e.Posted))
	return append(wire.AppendString(b, e.ID), e.Payload...)
}

// DecodeEvent returns an Event whose payload points into body.
func DecodeEvent(body []byte) (Event, error) {
	r := wire.NewReader(body)
	e := Event{Tag: r.Uint64(), Posted: int64(r.Uint64()), ID: r.Text(), Payload: r.Rest()}
	return e, r.Close()
}

// A State is where an event stands.
type State byte

// The states of an event.
const (
	Pending State = iota
	// Attempting is marked only after an unclean stop, before an attempt begins.
	Attempting
	Failed
	Done
)

// A Status is all about an event that changes.
type Status struct {
	State    State
	Attempts uint32
	// Crashes counts the attempts in a row during which the process died.
	Crashes uint8
	// Reason says why it failed.
	Reason string
}

// AppendMark adds an event's status to the body of a marks record.
func AppendMark(b []byte, tag uint64, s Status) []byte {
	b = binary.LittleEndian.AppendUint64(b, tag)
	b = wire.AppendInt(wire.AppendInt(wire.AppendInt(b, int(s.State)), int64(s.Attempts)), int(s.Crashes))
	return wire.AppendString(b, s.Reason)
}

// DecodeMarks calls apply for each mark.
func DecodeMarks(body []byte, apply func(tag uint64, s Status)) error {
	r := wire.NewReader(body)
	for r.Len() > 0 {
		tag, state := r.Uint64(), r.Int()
		if state > int64(Done) {
			return wire.ErrMalformed
		}
		apply(tag, Status{State: State(state), Attempts: uint32(r.Int()), Crashes: uint8(r.Int()), Reason: r.Text()})
	}
	return r.Close()
}
