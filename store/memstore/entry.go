package memstore

// An entry keeps its record in one string, which is one allocation that the
// garbage collector need not read. Numbers are little-endian.
//
//	┌─────────┬─────────┬─────┬─────────────┬────────────┬────────────┬──────┬─────┬──────┐
//	│ version │ written │ TTL │ name length │ key length │ unfinished │ name │ key │ data │
//	│ 8 bytes │ 8       │ 8   │ 4           │ 4          │ 1          │      │     │      │
//	└─────────┴─────────┴─────┴─────────────┴────────────┴────────────┴──────┴─────┴──────┘

import (
	"encoding/binary"
	"strings"
	"time"

	"github.com/onceward/onceward"
)

// Where each part starts.
const (
	atVersion    = 0
	atWritten    = 8
	atTTL        = 16
	atNameLen    = 24
	atKeyLen     = 28
	atUnfinished = 32
	atName       = 33
)

// An id is a record's name and key, with their hash.
type id struct {
	hash      uint64
	name, key string
}

// An entry is one write of a record. The zero entry is an empty place in a table.
type entry struct {
	hash   uint64
	packed string
}

//nolint:gosec // the durations are read back as signed, and names and keys are short
func newEntry(hash uint64, rec *onceward.Record, now time.Duration) entry {
	var header [atName]byte
	binary.LittleEndian.PutUint64(header[atVersion:], rec.Version)
	binary.LittleEndian.PutUint64(header[atWritten:], uint64(now))
	binary.LittleEndian.PutUint64(header[atTTL:], uint64(rec.TTL))
	binary.LittleEndian.PutUint32(header[atNameLen:], uint32(len(rec.Name)))
	binary.LittleEndian.PutUint32(header[atKeyLen:], uint32(len(rec.Key)))
	if rec.Unfinished {
		header[atUnfinished] = 1
	}
	var b strings.Builder
	b.Grow(len(header) + len(rec.Name) + len(rec.Key) + len(rec.Data))
	b.Write(header[:])
	b.WriteString(rec.Name)
	b.WriteString(rec.Key)
	b.Write(rec.Data)
	return entry{hash, b.String()}
}

func (e *entry) empty() bool      { return e.packed == "" }
func (e *entry) version() uint64  { return e.uint64At(atVersion) }
func (e *entry) unfinished() bool { return e.packed[atUnfinished] == 1 }

// written is on the store's clock.
func (e *entry) written() time.Duration { return e.durationAt(atWritten) }
func (e *entry) ttl() time.Duration     { return e.durationAt(atTTL) }

// id returns strings that share the entry's memory.
func (e *entry) id() id {
	atKey := atName + e.lengthAt(atNameLen)
	return id{e.hash, e.packed[atName:atKey], e.packed[atKey : atKey+e.lengthAt(atKeyLen)]}
}

func (e *entry) cost() int64 { return int64(overhead + len(e.packed) - atName) }

// record takes the entry's own name and key, in strings that the caller may keep.
func (e *entry) record(name, key string, now time.Duration) onceward.Record {
	return onceward.Record{
		Name: name, Key: key, Version: e.version(), Data: []byte(e.packed[atName+len(name)+len(key):]),
		Unfinished: e.unfinished(), TTL: e.ttl(), Age: now - e.written(),
	}
}

func (e *entry) uint64At(i int) uint64 { return binary.LittleEndian.Uint64([]byte(e.packed[i : i+8])) }
func (e *entry) lengthAt(i int) int {
	return int(binary.LittleEndian.Uint32([]byte(e.packed[i : i+4])))
}

func (e *entry) durationAt(i int) time.Duration {
	return time.Duration(e.uint64At(i)) //nolint:gosec // it was written from a Duration
}
