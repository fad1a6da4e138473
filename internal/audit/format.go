package audit

// The trail's records, format 1. Each has the name [Name], and lies in the note of an envelope
// of the kind "released", which every release reads as an absent key.
//
//	key                       body
//	e/ID                      time (Unix nanoseconds), status, by hand (0 or 1), and the strings of Entry.texts
//	h/SHA-256 of a subject    the ids of its latest entries, newest first, as strings
//	retention                 nanoseconds; zero is for ever
//
//	┌────────┬────────┬──────────────────────────────────────────────────┐
//	│ format │ sealed │ body, encrypted by package seal if sealed is 1   │
//	│ 1 byte │ 1 byte │                                                  │
//	└────────┴────────┴──────────────────────────────────────────────────┘
//
// Numbers and strings are those of package wire. Only entries are encrypted. An ID is 16 hex
// digits of the time's complement, so that the newest sorts first, and 16 random ones.

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/onceward/onceward/internal/seal"
	"github.com/onceward/onceward/internal/wire"
)

const (
	format = 1

	entryPrefix, historyPrefix, retentionKey = "e/", "h/", "retention"

	maxText = 1024 // no less than the longest key
)

func newID(at time.Time) string {
	return fmt.Sprintf("%016x%016x", ^uint64(at.UnixNano()), rand.Uint64())
}

func timeOf(id string) time.Time {
	n, _ := strconv.ParseUint(id[:min(len(id), 16)], 16, 64)
	return time.Unix(0, int64(^n)).UTC()
}

func (s Subject) historyKey() string {
	b := wire.AppendString(wire.AppendString(wire.AppendString(nil, s.Kind), s.Name), s.Key)
	return fmt.Sprintf("%s%x", historyPrefix, sha256.Sum256(b))
}

func (e *Entry) texts() []*string {
	s := &e.Subject
	return []*string{
		&e.Actor, (*string)(&e.Via), &e.Address, &e.Reason, (*string)(&e.Action),
		(*string)(&s.Kind), &s.Name, &s.Key, &s.Caller, &s.Path, &s.Step,
		(*string)(&e.Verdict), (*string)(&e.Outcome), &e.Error,
	}
}

func (e *Entry) encode(keys seal.Ring) []byte {
	byHand := 0
	if e.ByHand {
		byHand = 1
	}
	b := wire.AppendInt(wire.AppendInt(wire.AppendInt(nil, e.Time.UnixNano()), e.Status), byHand)
	for _, text := range e.texts() {
		b = wire.AppendString(b, clip(*text))
	}
	if keys == nil {
		return plain(b)
	}
	return append([]byte{format, 1}, keys.Seal(b, binding(e.ID))...)
}

// decodeEntry returns an entry that is Unreadable in place of an error, so that no listing hides it.
func decodeEntry(id string, data []byte, keys seal.Ring) Entry {
	r, err := open(data, keys, binding(id))
	if err == nil {
		e := Entry{ID: id, Time: time.Unix(0, r.Int()).UTC(), Status: int(r.Int()), ByHand: r.Int() == 1}
		for _, text := range e.texts() {
			*text = r.Text()
		}
		err = r.Close()
		if err == nil {
			return e
		}
	}
	return Entry{ID: id, Time: timeOf(id), Outcome: Unknown, Unreadable: err.Error()}
}

func encodeIDs(ids []string) []byte {
	var b []byte
	for _, id := range ids {
		b = wire.AppendString(b, id)
	}
	return plain(b)
}

func decodeIDs(data []byte) (ids []string, err error) {
	r, err := open(data, nil, nil)
	if err != nil {
		return nil, err
	}
	for r.Len() > 0 && len(ids) < MaxHistory {
		ids = append(ids, r.Text())
	}
	return ids, r.Close()
}

func binding(id string) []byte { return []byte(Name + entryPrefix + id) }

func plain(body []byte) []byte { return append([]byte{format, 0}, body...) }

func open(data []byte, keys seal.Ring, binding []byte) (*wire.Reader, error) {
	switch {
	case len(data) > 0 && data[0] > format:
		return nil, fmt.Errorf("it has format %d, and this release reads up to %d", data[0], format)
	case len(data) < 2 || data[0] == 0 || data[1] > 1:
		return nil, wire.ErrMalformed
	case data[1] == 0:
		return wire.NewReader(data[2:]), nil
	}
	body, err := keys.Open(data[2:], binding)
	return wire.NewReader(body), err
}

func clip(s string) string {
	if len(s) <= maxText {
		return s
	}
	return strings.ToValidUTF8(s[:maxText], "")
}
