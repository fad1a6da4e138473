package memstore

import (
	"encoding/binary"
	"time"

	"github.com/onceward/onceward"
)

// An entry is a record less its name and key, packed to take 32 bytes. Its
// shard's lock owns it.
type entry struct {
	packed  string        // the version, a byte that is 1 if unfinished, and the data
	written time.Duration // on the store's clock
	ttl     time.Duration
}

const packedHeader = 9

func newEntry(rec *onceward.Record, now time.Duration) entry {
	var header [packedHeader]byte
	binary.LittleEndian.PutUint64(header[:], rec.Version)
	if rec.Unfinished {
		header[packedHeader-1] = 1
	}
	return entry{packed: string(header[:]) + string(rec.Data), written: now, ttl: rec.TTL}
}

func (e *entry) version() uint64  { return binary.LittleEndian.Uint64([]byte(e.packed[:8])) }
func (e *entry) unfinished() bool { return e.packed[packedHeader-1] == 1 }
func (e *entry) data() string     { return e.packed[packedHeader:] }

func (e *entry) record(name, key string, now time.Duration) onceward.Record {
	return onceward.Record{
		Name: name, Key: key, Version: e.version(), Data: []byte(e.data()),
		Unfinished: e.unfinished(), TTL: e.ttl, Age: now - e.written,
	}
}
