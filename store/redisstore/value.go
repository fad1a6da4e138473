package redisstore

// A record is one Redis string. Numbers are big-endian.
//
//	0      2        3         11           12    20     len-8
//	+------+--------+---------+------------+-----+------+---------+
//	| "ow" | format | version | unfinished | TTL | data | written |
//	+------+--------+---------+------------+-----+------+---------+
//
// TTL is in nanoseconds. Written is added by the script that stores the value:
// the server's Unix time in microseconds, as a float64, which is Lua's number.

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/onceward/onceward"
)

const (
	format = "ow\x01"

	versionAt    = len(format)
	unfinishedAt = versionAt + 8
	ttlAt        = unfinishedAt + 1
	dataAt       = ttlAt + 8
	writtenSize  = 8

	// damagedVersion is an arbitrary version for a value that shows none.
	damagedVersion = 0xda3a6ed0da3a6ed0
)

// identity is how a value of this version begins.
func identity(version uint64) []byte { return appendIdentity(make([]byte, 0, unfinishedAt), version) }

func appendIdentity(b []byte, version uint64) []byte {
	return binary.BigEndian.AppendUint64(append(b, format...), version)
}

// encode returns rec's value, less the time of writing.
func encode(rec onceward.Record) []byte {
	b := append(appendIdentity(make([]byte, 0, dataAt+len(rec.Data)), rec.Version), 0)
	if rec.Unfinished {
		b[unfinishedAt] = 1
	}
	b = binary.BigEndian.AppendUint64(b, uint64(max(rec.TTL, 0)))
	return append(b, rec.Data...)
}

// decode reads a script's reply. Whatever it cannot read becomes a record with
// no data, which the Guard refuses as damaged. An error would not do: it reads
// as an outage, and under FailOpen the work would run.
func decode(name, key string, reply any) onceward.Record {
	if reply == absent {
		return onceward.Record{}
	}
	damaged := onceward.Record{Name: name, Key: key, Version: damagedVersion, Unfinished: true}
	pair, _ := reply.([]any)
	if len(pair) != 2 {
		return damaged
	}
	value, _ := pair[0].(string)
	now, _ := pair[1].(int64)
	if len(value) < dataAt+writtenSize || value[:versionAt] != format {
		return damaged
	}
	b := []byte(value)
	end := len(b) - writtenSize
	written := int64(math.Float64frombits(binary.BigEndian.Uint64(b[end:])))
	rec := onceward.Record{
		Name:       name,
		Key:        key,
		Version:    binary.BigEndian.Uint64(b[versionAt:]),
		Unfinished: b[unfinishedAt] != 0,
		TTL:        time.Duration(binary.BigEndian.Uint64(b[ttlAt:])),
		Data:       b[dataAt:end],
		Age:        max(time.UnixMicro(now).Sub(time.UnixMicro(written)), 0),
	}
	if rec.Version == 0 || rec.TTL < 0 {
		return damaged
	}
	return rec
}

// milliseconds rounds a TTL up, without overflow. Zero is for ever.
func milliseconds(ttl time.Duration) int64 {
	if ttl <= 0 {
		return 0
	}
	return (ttl - 1).Milliseconds() + 1
}
