// Package sqlrow turns a record into the row that the SQL stores keep.
package sqlrow

import (
	"time"

	"github.com/onceward/onceward"
)

// Values lists the values of rec's row, as statements take them.
func Values(rec onceward.Record) []any {
	if rec.Data == nil {
		rec.Data = []byte{} // not NULL
	}
	return []any{[]byte(rec.Name), []byte(rec.Key), Signed(rec.Version), rec.Unfinished, int64(max(rec.TTL, 0)), Life(rec), rec.Data}
}

// longAgo, added to the time in milliseconds, gives an expiry that no step of the
// clock can undo.
const longAgo = -int64(100 * 365 * 24 * time.Hour / time.Millisecond)

// Life is how many milliseconds rec's row lasts, or 0 for ever. On a server, a
// deletion, which has version 0, leaves an empty, expired row for the sweeper.
func Life(rec onceward.Record) int64 {
	switch {
	case rec.Version == 0:
		return longAgo
	case rec.TTL <= 0:
		return 0
	}
	return (rec.TTL - 1).Milliseconds() + 1
}

// Signed fits all 64 bits of a version into a SQL integer.
func Signed(version uint64) int64 { return int64(version) } //nolint:gosec // Wrapping is the point.

// Claim is what a transaction first writes for rec. Nobody sees it unless the work
// ends the transaction itself. With no data and no TTL it then reads as damaged, so
// that no policy runs the work again.
func Claim(rec onceward.Record) onceward.Record {
	return onceward.Record{Name: rec.Name, Key: rec.Key, Version: rec.Version, Unfinished: true}
}
