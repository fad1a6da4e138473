package onceward

// A record's Data, format 1. Numbers are unsigned varints, durations are in
// nanoseconds, and a string is its length and then its bytes.
//
//	┌────────┬──────┬───────┬─────────┬─────────┬─────────────┬──────┬───┬─────────┐
//	│ format │ kind │ flags │ attempt │ elapsed │ fingerprint │ note │ … │ CRC-32C │
//	│ 1 byte │ 1    │ 1     │ number  │ number  │ string      │ str. │   │ 4, LE   │
//	└────────┴──────┴───────┴─────────┴─────────┴─────────────┴──────┴───┴─────────┘
//
//	flags         1: the result is, or will be, JSON
//	              2: … is encrypted by package seal, for a result or a failure
//	              4: the result or failure is a verdict, and not the work's own
//	              8: … starts with the digest of a flow (8 bytes, LE); see handover.go
//	              16: and then a memo (string), if it is running or in doubt; see memo.go
//
//	kind          … is
//	running       owner (8 bytes, LE), lease, TTL of the result to come
//	doubt         TTL of the result to come, reason (string)
//	result        the encoded result, up to the checksum
//	failure       code (string), message (string), root digests (8 bytes each)
//	not kept      reason (string)
//	released      nothing. Its attempt is zero, unless it is a verdict
//	suspended     nothing but that digest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"github.com/onceward/onceward/internal/wire"
)

const (
	envelopeFormat = 1

	maxFingerprint = 255
	maxText        = 1024     // a note, a reason or a code
	maxMessage     = 64 << 10 // the text of a permanent error
)

type kind byte

const (
	kindRunning kind = iota + 1
	kindDoubt
	kindResult
	kindFailure
	kindNotKept
	// kindReleased counts as absent. It is written in place of a delete so that a
	// delayed copy of the claim finds the key taken, and cannot turn into doubt.
	kindReleased
	// kindSuspended counts as absent too, but only to a call with the same fingerprint.
	kindSuspended
)

type flags byte

const (
	flagJSON flags = 1 << iota
	flagSealed
	flagResolved
	// These two are set and cleared as the envelope is encoded and decoded.
	flagFlow
	flagMemo
	firstUnknownFlag
)

// An envelope is the Guard's view of a record.
type envelope struct {
	kind        kind
	flags       flags
	attempt     int
	elapsed     time.Duration // from the first claim to this write; with Record.Age, needs no wall clock
	fingerprint []byte
	note        string

	flow    uint64        // running, if handed over; suspended
	memo    []byte        // running, doubt
	owner   uint64        // running
	lease   time.Duration // running
	ttl     time.Duration // running, doubt
	reason  string        // doubt, not kept
	result  []byte
	failure *PermanentError
	sealed  []byte // in place of result or failure

	expires time.Time // not stored: when a doubt that is written back was to be forgotten
}

func (e *envelope) unfinished() bool { return e.kind == kindRunning || e.kind == kindDoubt }

func (e *envelope) hasOutcome() bool { return e.kind == kindResult || e.kind == kindFailure }
func (e *envelope) done() bool       { return e.hasOutcome() || e.kind == kindNotKept }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (e *envelope) encode() []byte {
	b := make([]byte, 0, 48+len(e.fingerprint)+len(e.note)+len(e.reason)+len(e.result))
	b = append(b, envelopeFormat, byte(e.kind), byte(e.flags))
	b = wire.AppendInt(b, e.attempt)
	b = wire.AppendInt(b, e.elapsed)
	b = wire.AppendString(b, e.fingerprint)
	b = wire.AppendString(b, e.note)
	if e.flow != 0 {
		b[2] |= byte(flagFlow)
		b = binary.LittleEndian.AppendUint64(b, e.flow)
	}
	if len(e.memo) > 0 {
		b[2] |= byte(flagMemo)
		b = wire.AppendString(b, e.memo)
	}
	b = e.appendTail(b)
	return binary.LittleEndian.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

func (e *envelope) appendTail(b []byte) []byte {
	if e.flags&flagSealed != 0 {
		return append(b, e.sealed...)
	}
	switch e.kind {
	case kindRunning:
		b = binary.LittleEndian.AppendUint64(b, e.owner)
		b = wire.AppendInt(b, e.lease)
		b = wire.AppendInt(b, e.ttl)
	case kindDoubt:
		b = wire.AppendInt(b, e.ttl)
		b = wire.AppendString(b, e.reason)
	case kindResult:
		b = append(b, e.result...)
	case kindFailure:
		b = wire.AppendString(b, e.failure.Code)
		b = wire.AppendString(b, e.failure.Message)
		for _, root := range e.failure.roots {
			b = binary.LittleEndian.AppendUint64(b, root)
		}
	case kindNotKept:
		b = wire.AppendString(b, e.reason)
	case kindReleased, kindSuspended:
	}
	return b
}

// decodeEnvelope returns an envelope whose slices point into data.
func decodeEnvelope(data []byte) (envelope, error) {
	if len(data) > 0 && data[0] > envelopeFormat {
		return envelope{}, fmt.Errorf("it has format %d, and this release reads up to %d", data[0], envelopeFormat)
	}
	end := len(data) - crc32.Size
	if end < 3 || data[0] == 0 || crc32.Checksum(data[:end], castagnoli) != binary.LittleEndian.Uint32(data[end:]) {
		return envelope{}, errors.New("its checksum is wrong")
	}
	if flags(data[2]) >= firstUnknownFlag {
		return envelope{}, fmt.Errorf("it has flags %#x, which this release does not know", data[2])
	}
	r := wire.NewReader(data[3:end])
	e := envelope{
		kind:        kind(data[1]),
		flags:       flags(data[2]),
		attempt:     int(r.Int()),
		elapsed:     time.Duration(r.Int()),
		fingerprint: r.Bytes(),
		note:        r.Text(),
	}
	if e.flags&flagFlow != 0 {
		e.flags, e.flow = e.flags&^flagFlow, r.Uint64()
	}
	if e.flags&flagMemo != 0 {
		e.flags, e.memo = e.flags&^flagMemo, r.Bytes()
	}
	err := e.readTail(r)
	return e, err
}

func (e *envelope) readTail(r *wire.Reader) error {
	if e.flags&flagSealed != 0 {
		e.sealed = r.Rest()
		if !e.hasOutcome() {
			return wire.ErrMalformed
		}
		return r.Close()
	}
	switch e.kind {
	case kindRunning:
		e.owner, e.lease, e.ttl = r.Uint64(), time.Duration(r.Int()), time.Duration(r.Int())
	case kindDoubt:
		e.ttl, e.reason = time.Duration(r.Int()), r.Text()
	case kindResult:
		e.result = r.Rest()
	case kindFailure:
		e.failure = &PermanentError{Code: r.Text(), Message: r.Text()}
		for r.Len() > 0 {
			e.failure.roots = append(e.failure.roots, r.Uint64())
		}
	case kindNotKept:
		e.reason = r.Text()
	case kindReleased, kindSuspended:
	default:
		return fmt.Errorf("it has kind %d, which this release does not know", e.kind)
	}
	return r.Close()
}

// clip cuts s to at most n bytes, leaving no half of a character.
func clip(s string, n int) string {
	if len(s) <= n {
		return s
	}
	return strings.ToValidUTF8(s[:n], "")
}
